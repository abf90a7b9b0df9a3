#!/bin/sh
# Prints a man page, with its @...@ lines filled in from the programs' own help, so that the two
# cannot disagree. Usage: manpage.sh PAGE.in BIN_FOLDER
set -eu
page=$1 bin=$2

verbatim() {
    echo .EX
    sed 's/\\/\\e/g; s/-/\\-/g; s/'"'"'/\\(aq/g; s/^\./\\\&./'
    echo .EE
}

commands() {
    "$bin/gpuenh" --help | sed -n '/^Examples/q; s/^  \([a-z][a-z ]*[a-z]\)  .*/\1/p' |
        while read -r command; do
            echo ".SS $command"
            # shellcheck disable=SC2086 # a command may be two words
            "$bin/gpuenh" $command --help | sed '1s/^[^:]*: //' | verbatim
        done
}

sections() {
    for section in job input output $("$bin/gpuenh" stages | cut -d ' ' -f 1) spool engine log http; do
        echo ".SS [$section]"
        "$bin/gpuenh" stages "$section" | sed '/^\[/d' | verbatim
    done
}

while IFS= read -r line; do
    case $line in
    @COMMANDS@) commands ;;
    @SECTIONS@) sections ;;
    @OPTIONS@) "$bin/gpuenhd" --help | sed -n '/^  *-/p' | verbatim ;;
    *) printf '%s\n' "$line" ;;
    esac
done <"$page"
