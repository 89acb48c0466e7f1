# The tool lists its own candidates when SALT_COMPLETE is set.
complete -c TOOL -f -a '(set -l word (commandline -ct); env SALT_COMPLETE=1 (commandline -opc) "$word" 2>/dev/null)'
