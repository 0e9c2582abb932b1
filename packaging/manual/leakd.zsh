#compdef leakd
local -a name offered
((CURRENT > 2)) && name=($words[2])
offered=(${(f)"$(leakd $name --help=after:$words[CURRENT-1] 2>/dev/null)"})
[[ $offered[1] == -* && $PREFIX != -* ]] && offered=()
offered=(${offered/$'\t'/:})
_describe leakd offered || _files
