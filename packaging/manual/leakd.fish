function __leakd_offers
    set -l words (commandline -opc)
    leakd $words[2] --help=after:$words[-1] 2>/dev/null
end
complete -c leakd -a '(__leakd_offers)'
