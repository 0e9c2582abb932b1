/* Escaping, the style sheet and the script. The page reads well without the script, which only
 * zooms. */
#include "output/html.h"

void html_escape(FILE *out, const char *text)
{
	for (; text && *text; text++) {
		if (*text == '<' || *text == '>' || *text == '&' || *text == '"' || *text == '\'')
			fprintf(out, "&#%d;", *text);
		else
			fputc(*text, out);
	}
}

void html_between(FILE *out, const char *before, const char *text, const char *after)
{
	fputs(before, out);
	html_escape(out, text);
	fputs(after, out);
}

void html_if_any(FILE *out, const char *before, const char *text, const char *after)
{
	if (text && text[0])
		html_between(out, before, text, after);
}

const char html_style[] =
	":root{color-scheme:light dark;--page:#f5f6f8;--card:#fff;--ink:#1b2028;--faint:#5b6572;"
	"--rule:#dde1e7;--leak:#c2261c;--doubt:#946200;--calm:#1d7446;--line:#2a62b8}\n"
	"@media(prefers-color-scheme:dark){:root{--page:#14171c;--card:#1d2229;--ink:#e6e9ee;"
	"--faint:#9aa4b1;--rule:#343c47;--leak:#ff8378;--doubt:#e5b454;--calm:#6fcf97;"
	"--line:#7fb0ff}}\n"
	"*{box-sizing:border-box}\n"
	"body{margin:0 auto;padding:1.5rem 1rem;max-width:68rem;background:var(--page);"
	"color:var(--ink);font:15px/1.5 system-ui,sans-serif;overflow-wrap:anywhere}\n"
	"h1{font-size:1.5rem;margin:0}h2{font-size:1.2rem;margin:0}"
	"h3{font-size:1rem;margin:1.5rem 0 .4rem}p{margin:.3rem 0}a{color:inherit}\n"
	"section{background:var(--card);border:1px solid var(--rule);border-radius:8px;"
	"padding:1.1rem 1.3rem;margin:1.1rem 0}\n"
	".faint,dt,th{color:var(--faint);font-weight:400}.headline{font-size:1.1rem}\n"
	".verdict{text-transform:uppercase;font-weight:700;color:var(--calm);white-space:nowrap}"
	".verdict.leak,.alarm{color:var(--leak)}.verdict.undecided,.caution{color:var(--doubt)}\n"
	".wide{overflow-x:auto}table{border-collapse:collapse}"
	"th,td{text-align:left;padding:.1rem 1.2rem .1rem 0;vertical-align:top}\n"
	".subjects{width:100%;min-width:36rem}.subjects td{border-top:1px solid var(--rule);"
	"padding-block:.3rem}.number{text-align:right;white-space:nowrap}th{white-space:nowrap}\n"
	"code,.stack,.flame{font:13px/1.45 ui-monospace,monospace}.stack{margin:.4rem 0}"
	".stack td:first-child{padding-right:.4rem}.own{font-weight:700}\n"
	"details{border-left:3px solid var(--rule);padding:.1rem 0 .1rem .8rem;margin:.6rem 0}"
	"details.leak{border-color:var(--leak)}details.hint{border-color:var(--doubt)}"
	"summary{cursor:pointer}\n"
	"dl{display:grid;grid-template-columns:max-content 1fr;gap:.2rem 1.2rem;margin:1.2rem 0 0}"
	"dd{margin:0}\n"
	"svg{display:block;width:100%;min-width:40rem;margin-top:.8rem}"
	"svg text{fill:var(--faint);font-size:12px}.grid{stroke:var(--rule)}"
	".series,.forecast{fill:none;stroke:var(--line);stroke-width:2;stroke-linejoin:round}"
	".forecast,.limit{stroke-dasharray:5 4}.limit{stroke:var(--leak)}\n"
	".flame{position:relative;overflow:hidden}.flame button{position:absolute;height:20px;"
	"padding:0;text-indent:4px;border:0;box-shadow:inset -1px -1px var(--card);font:inherit;"
	"color:#1b2028;text-align:left;white-space:nowrap;overflow:hidden;text-overflow:ellipsis;"
	"cursor:pointer}\n"
	".key{color:#1b2028;padding:0 .35rem;border-radius:3px}.heat-leak{background:#f59a8c}"
	".heat-mixed{background:#f3cfc8}.heat-hint{background:#f3d88a}"
	".heat-bounded{background:#c3d1e3}\n"
	"@media print{body{background:none}section{break-inside:avoid}}\n";

const char html_script[] =
	"for (const graph of document.querySelectorAll('.flame')) {\n"
	"  const boxes = [...graph.children].map(box => ({box, left: parseFloat(box.style.left),\n"
	"    width: parseFloat(box.style.width)}));\n"
	"  graph.addEventListener('click', event => {\n"
	"    const chosen = boxes.find(each => each.box === event.target) || boxes[0];\n"
	"    for (const {box, left, width} of boxes) {\n"
	"      const from = Math.max(0, (left - chosen.left) / chosen.width);\n"
	"      const to = Math.min(1, (left + width - chosen.left) / chosen.width);\n"
	"      box.hidden = to - from < 0.0001;\n"
	"      box.style.left = 100 * from + '%';\n"
	"      box.style.width = 100 * Math.max(0, to - from) + '%';\n"
	"    }\n"
	"  });\n"
	"}\n";
