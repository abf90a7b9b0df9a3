# shellcheck shell=bash
# Completion for gpuenh and gpuenhd. It asks the programs, so it knows whatever they do.

# The first column of a list in the help: what precedes two spaces.
_gpuenh_commands() {
    "$1" --help 2>/dev/null | sed -n '/^Examples/q; s/^  \([a-z][a-z ]*[a-z]\)  .*/\1/p'
}

_gpuenh_jobs() {
    local spool=() i
    for ((i = 2; i + 1 < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == --spool ]] && spool=(--spool "${COMP_WORDS[i + 1]}")
    done
    "$1" status --json "${spool[@]}" 2>/dev/null | sed -n "$2"'s/.*"job": "\([0-9-]*\)".*/\1/p'
}

_gpuenh() {
    local program=$1 word=$2 previous=$3 command=() choices='' prefix=''
    if [[ ${program##*/} == gpuenh ]] && ((COMP_CWORD > 1)); then
        command=("${COMP_WORDS[1]}")
        if _gpuenh_commands "$program" | grep -qxF -- "${COMP_WORDS[*]:1:2}"; then
            command=("${COMP_WORDS[@]:1:2}")
        fi
    fi
    if [[ $previous == -p || $previous == --pipeline || $previous == stages ]]; then
        [[ $word == *,* ]] && prefix=${word%,*},
        choices=$("${program%d}" stages 2>/dev/null | cut -d ' ' -f 1)
    elif [[ $previous == --preset || $previous == presets ]]; then
        choices=$("${program%d}" presets 2>/dev/null | cut -d ' ' -f 1)
    elif [[ $previous == -d || $previous == --devices ]]; then
        choices='auto cuda opencl cpu'
    elif [[ $previous == --spool ]]; then
        return
    elif [[ $word == -* ]]; then
        choices=$("$program" "${command[@]}" --help 2>/dev/null |
            sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p')
    elif [[ ${program##*/} == gpuenh ]] && ((COMP_CWORD == 1)); then
        choices=$(_gpuenh_commands "$program" | cut -d ' ' -f 1 | sort -u)
    elif [[ ${command[0]} == retry ]]; then
        choices=$(_gpuenh_jobs "$program" '/"failed": {/,/^  }/')
    elif [[ ${command[0]} == cancel ]]; then
        choices=$(_gpuenh_jobs "$program" '1,/"unclaimed": \[/')
    elif ((COMP_CWORD == 2)); then
        choices=$(_gpuenh_commands "$program" | awk -v first="$previous" '$1 == first { print $2 }')
    fi
    mapfile -t COMPREPLY < <(compgen -P "$prefix" -W "$choices" -- "${word#"$prefix"}")
}

complete -o default -F _gpuenh gpuenh gpuenhd
