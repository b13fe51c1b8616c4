# shellcheck shell=bash
# bash completion for leakhound's programs. The build adds one program's table below this part:
# `_PROGRAM_describe NAME` sets words, default, children and options for a command, or fails.

# Fills `typed` with the words before the cursor's, and `places` with their indexes in COMP_WORDS.
# bash breaks words at = and :, so the pieces that touch are joined again.
_leakhound_split() {
    local rest=${COMP_LINE:0:COMP_POINT} blanks i
    for ((i = 0; i <= COMP_CWORD; i++)); do
        blanks=${rest%%[![:space:]]*}
        rest=${rest:${#blanks}}
        if [[ $blanks ]] || ((i == 0)); then
            typed+=('') places+=("$i")
        fi
        typed[-1]+=${rest:0:${#COMP_WORDS[i]}}
        rest=${rest:${#COMP_WORDS[i]}}
    done
    current=${typed[-1]}
    unset 'typed[-1]'
}

# _leakhound_offer 'KIND [CHOICE...]' PREFIX
_leakhound_offer() {
    case $1 in
    choice*) mapfile -t COMPREPLY < <(compgen -W "${1#choice}" -- "$2") ;;
    file) compopt -o default ;;
    folder) compopt -o dirnames ;;
    program)
        [[ $2 != */* ]] || compopt -o filenames
        mapfile -t COMPREPLY < <(compgen -c -- "$2")
        ;;
    esac
}

# _leakhound_offer_arguments INDEX, of a program in COMP_WORDS
_leakhound_offer_arguments() {
    if declare -F _command_offset >/dev/null; then # from the package bash-completion
        _command_offset "$1"
    else
        compopt -o default
    fi
}

# _leakhound_complete PROGRAM PREFIX, where PREFIX is the part of the word that bash will replace.
_leakhound_complete() {
    local describe=_$1_describe name=$1 prefix=$2
    local typed=() places=() current words default children
    local i word awaited='' is_past_options='' topic=$1
    local -A options
    COMPREPLY=()
    _leakhound_split
    "$describe" "$name"
    for ((i = 1; i < ${#typed[@]}; i++)); do
        word=${typed[i]}
        if [[ $default && $word == -* ]]; then
            name+=" $default"
            "$describe" "$name"
        fi
        if [[ $awaited ]]; then
            awaited=
        elif [[ $word == -- && ! $is_past_options ]]; then
            is_past_options=yes
        elif [[ $word == -?* && ! $is_past_options ]]; then
            [[ ${options[$word]:-none} == none ]] || awaited=${options[$word]}
        elif [[ $children ]]; then
            name+=" $word"
            "$describe" "$name" || return 0
        elif [[ $words == program ]]; then
            _leakhound_offer_arguments "${places[i]}"
            return 0
        else
            topic+=" $word"
        fi
    done
    [[ ! $default || $current != -* ]] || "$describe" "$name $default"
    if [[ $awaited ]]; then
        _leakhound_offer "$awaited" "$prefix"
    elif [[ $current == --*=* && ! $is_past_options ]]; then
        _leakhound_offer "${options[${current%%=*}]-}" "$prefix"
    elif [[ $current == -* && ! $is_past_options ]]; then
        _leakhound_offer "choice ${!options[*]}" "$prefix"
    elif [[ $words == topic ]]; then
        "$describe" "$topic" && _leakhound_offer "choice $children" "$prefix"
    elif [[ $children ]]; then
        _leakhound_offer "choice $children" "$prefix"
    elif [[ $words == none && ! $current ]]; then
        _leakhound_offer "choice ${!options[*]}" "$prefix"
    else
        _leakhound_offer "$words" "$prefix"
    fi
    return 0
}
