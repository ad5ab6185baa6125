# Completes oipcheck's commands, flags and choices in fish. Where the program offers nothing, fish offers files.
function __oipcheck_offers
    set --local words (commandline --current-process --tokenize --cut-at-cursor)
    set --local current (commandline --current-token --cut-at-cursor)
    $words[1] --complete $words[2..] "$current" 2>/dev/null | string match --entire ''
end
complete --command oipcheck --condition '__oipcheck_offers >/dev/null' --no-files --arguments '(__oipcheck_offers)'
