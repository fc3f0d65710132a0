#compdef gpuward gpuward-daemon gpuward-exporter gpuward-sim gpuward-top
# lib/gpuward/complete knows the words.

local helper=${commands[gpuward]:A:h:h}/lib/gpuward/complete line text description
local -a offers

for line in ${(f)"$($helper "${(@Q)words[1,CURRENT-1]}" "$QIPREFIX$PREFIX" 2>/dev/null)"}; do
  case $line in
  *$'\t'*)
    text=${line%%$'\t'*} description=${line#*$'\t'}
    offers+=("${${text//\\/\\\\}//:/\\:}${description:+:${description//\\/\\\\}}") ;;
  files) compset -P 1 '--*='; _files; return ;;
  directories) compset -P 1 '--*='; _files -/; return ;;
  command\ *)
    shift ${line#* } words
    (( CURRENT -= ${line#* } ))
    _normal
    return ;;
  esac
done
_describe value offers
