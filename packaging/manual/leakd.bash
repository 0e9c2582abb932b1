# shellcheck shell=bash
# leakd lists what may follow a word; where it lists nothing, a file's name may.
_leakd() {
	local word=${COMP_WORDS[COMP_CWORD]} words
	[[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *' -- '* ]] || return 0
	words=$(leakd "${COMP_WORDS[@]:1:COMP_CWORD > 1}" "--help=after:${COMP_WORDS[COMP_CWORD - 1]}" 2>/dev/null)
	[[ $words != -* || $word == -* ]] || return 0
	mapfile -t COMPREPLY < <(compgen -W "$(cut -f1 <<<"$words")" -- "$word")
}
complete -o default -F _leakd leakd
