#!/bin/bash
# demo.sh BIN FOLDER [SCENE]: starts a daemon on a spool in FOLDER, and passes one scene through it.
set -eu

bin=$1
folder=$2
spool=$folder/spool
scene=${3:-$folder/scene.tif}
mkdir -p "$folder"

if [ $# -lt 3 ]; then
    echo "Making up a scene: $scene"
    "$bin/gpuenh" generate "$scene" --force
fi
if [ ! -e "$folder/job.ini" ]; then
    cat >"$folder/job.ini" <<'END'
; Edit this and run `make demo` again. `gpuenh presets` lists the other presets, and
; `gpuenh stages NAME` a stage's keys.
[job]
preset = basemap

[tone]
;saturation = 1.2

[output]
exists = replace
END
fi
"$bin/gpuenh" check "$folder/job.ini" "$scene" >/dev/null

echo "Starting the daemon on $spool, and dropping the scene with $folder/job.ini"
trap 'jobs -p | xargs -r kill 2>/dev/null || true; wait' EXIT
"$bin/gpuenhd" --spool "$spool" -s spool.settle=0.2 -s spool.allow_replace=yes &
daemon=$!
sleep 0.3
"$bin/gpuenh" submit --spool "$spool" -c "$folder/job.ini" --wait -- "$scene" >"$folder/result" &
sender=$!
# A daemon that cannot start would leave the sender waiting. `wait -n` misses one that has ended.
while kill -0 "$sender" 2>/dev/null; do
    kill -0 "$daemon" 2>/dev/null || { wait "$daemon" && exit 75 || exit; }
    sleep 0.05
done
wait "$sender"
kill "$daemon"
wait "$daemon"
result=$(<"$folder/result")
rm "$folder/result"

# The last job's rows. Fields are counted from the end, as a scene's name may hold commas.
echo
awk -F, '
    $(NF - 6) == "read" { table = "" }
    { table = table sprintf("%-12s%10.3f%10.1f%16.3f%9.1fx\n", $(NF - 6), $(NF - 5), $(NF - 4), $(NF - 2), $NF) }
    END { printf "%-12s%10s%10s%16s%10s\n%s", "step", "seconds", "Mpx/s", "on one thread", "speed-up", table }
' "$spool/speedup.csv"
cat <<END

Result            $result
Before and after  ${result%.*}.preview.png
Report            ${result%.*}.json
Speed-up log      $spool/speedup.csv
END
