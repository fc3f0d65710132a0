# Completion for the program that this file is named after. lib/gpuward/complete knows the words.

function __gpuward_complete
    set -l program (command -s gpuward); or return
    set -l helper (string replace -r '/[^/]*$' /../lib/gpuward/complete -- (builtin realpath $program))
    set -l words (commandline -opc)
    set -l typed (commandline -ct)

    for line in ($helper $words "$typed" 2>/dev/null)
        switch $line
            case \*\t\*
                printf '%s\n' $line
            case files
                complete -C "__gpuward_no_such_command $typed"
            case directories
                __fish_complete_directories "$typed"
            case 'command *'
                set -e words[1..(string split ' ' -- $line)[2]]
                complete -C (string join ' ' -- (string escape -- $words) "$typed")
        end
    end
end

complete -c (string replace -r '.*/(.*)\.fish$' '$1' -- (status filename)) -f -a '(__gpuward_complete)'
