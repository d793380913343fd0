# Completion for headrace. Commands and options come from its --help, and snapshots' names from the store.

# Offers those of the lines on standard input that start with the word being typed.
_headrace_offer() {
  local line
  while IFS= read -r line; do
    printf -v line %q "$line"
    [[ $line != "${COMP_WORDS[COMP_CWORD]}"* ]] || COMPREPLY+=("$line")
  done
}

_headrace() {
  local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} help
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    _headrace_offer < <("$program" --help | sed -En 's/^  (-.,)?((--)?[a-z][a-z-]*).*/\2/p')
    return
  fi
  help=$("$program" "$command" --help 2>/dev/null) || return 0
  if [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then
    _headrace_offer < <(sed -En 's/^  (-.,)?(--[a-z-]+).*/\2/p' <<<"$help")
    return
  fi

  # The words so far that are not options or their values, and the option that the next word would be the value of.
  local word operands=() option=
  for word in "${COMP_WORDS[@]:2:COMP_CWORD-2}"; do
    if [[ -n $option ]]; then
      [[ $word == = ]] || option=
    elif [[ $word != -* ]]; then
      operands+=("$word")
    elif [[ $help == *"  $word "[A-Z]* ]]; then
      option=$word
    fi
  done

  # Where nothing is offered, bash offers files.
  case ${option:-$command:${#operands[@]}} in
    --device) _headrace_offer <<<$'auto\ncpu\ncuda' ;;
    --parent | restore:1 | list:1 | copy:1 | diff:[12] | forget:[1-9]*)
      ((${#operands[@]} > 0)) || return 0
      local store=${operands[0]/#\~\//$HOME/}
      # Without a terminal, an encrypted store cannot ask for its password.
      _headrace_offer < <(echo latest && setsid -w "$program" list --json -- "${store//\\/}" 2>/dev/null |
        grep -o '"name": *"[^"\]*"' | cut -d '"' -f 4)
      ;;
  esac
}

complete -o default -F _headrace headrace
