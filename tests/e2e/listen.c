/* `leakd watch --listen`, as a scraper and a bad client see it. */
#include "reports.h"

#include <sys/socket.h>

static const char shop_path[] = TARGET("shop");

static struct label watch_and_listen(void)
{
	struct child shop =
		child_start_ready(WORDS(shop_path, "checkout", "shop", "--token=hunter2"));
	struct child daemon =
		leakd_start("watch", "--tree", shop.pid_text.text, "--state-dir", scratch_folder(),
			    "--interval", "500ms", "--min-span", "8s", "--listen", "127.0.0.1:0");

	return logged_address(&daemon, "listening on ");
}

static bool page_has(const char *address, const char *path, const char *part)
{
	AUTO(free) char *response = http_get(address, path);

	return strstr(response, part);
}

Test(listen, serves_a_real_leak_without_its_command_line)
{
	struct label address = watch_and_listen();

	WAIT_FOR(page_has(address.text, "/metrics", "function=\"print_receipt\""));
	cr_expect(page_has(address.text, "/report", "→ print_receipt"));
	cr_expect(page_has(address.text, "/healthz", " 200 "));
	cr_expect(!page_has(address.text, "/report.json", "hunter2"));
	cr_expect_eq(run_program(WORDS("grep", "-r", "hunter2", scratch_folder())).status, 1);
}

Test(listen, cuts_off_a_request_that_never_ends)
{
	struct label address = watch_and_listen();
	AUTO(close) int fd = http_connect(address.text);
	int sent = 0;

	/* A byte at each poll: too often for an idle timeout, too few for the limit on size. */
	dprintf(fd, "GET /report HTTP/1.0\r\nPadding: ");
	WAIT_FOR((sent++, send(fd, "x", 1, MSG_NOSIGNAL) < 0));
	cr_expect_lt(sent, 8000);
	cr_expect(page_has(address.text, "/healthz", " 200 "));
}
