# Completion for bash, and for zsh after `autoload bashcompinit && bashcompinit`.
# The words come from the tool's own help, so they follow the installed version.
_tenon() {
    local tool=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} choices=
    if ((COMP_CWORD == 1)); then
        choices="$("$tool" --help | sed -n 's/^  \([a-z]\{1,\}\) .*/\1/p') --help --version"
    elif [[ ${COMP_WORDS[COMP_CWORD - 1]} =~ ^(-b|--backend)$ ]]; then
        choices=$("$tool" backends 2>/dev/null | awk 'NR > 1 { print $1 }')
    elif [[ $word == -* ]]; then
        choices=$("$tool" "${COMP_WORDS[1]}" --help 2>/dev/null |
            sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _tenon tenon
