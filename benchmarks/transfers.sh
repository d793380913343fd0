#!/usr/bin/env bash
# The transfer benchmarks, on the first GPU or else the CPU. Files go in TMPDIR. Usage: benchmarks/transfers.sh BUILD
set -euo pipefail
build=$1
root=$(dirname "${BASH_SOURCE[0]}")/..
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
export HEADRACE_TUNING=off

device=cpu
if "$build/headrace" info | grep '^cuda:0' >/dev/null; then device=cuda:0; fi
"$build/benchmarks/headrace_file_benchmarks" "$device" "$folder"
if [[ $device != cpu ]] && python3 -c 'import kvikio' 2>/dev/null; then
  python3 "$root/benchmarks/kvikio_peer.py" "$folder"
else
  echo "KvikIO is not measured: it needs a GPU, and python3 with kvikio."
fi

# Each rank is pinned to cores of its own.
cores=$(($(nproc) >= 8 ? 4 : 1))
two_ranks=("$root/scripts/mpirun" -n 2 --map-by "slot:PE=$cores" --bind-to core)
"${two_ranks[@]}" "$build/benchmarks/headrace_message_benchmarks" "$device" tuner
for planes in 66 258; do
  echo "Himeno, $planes x 256 x 768"
  "${two_ranks[@]}" "$build/examples/himeno" "$device" "$planes" 256 768 "$([[ $device == cpu ]] && echo 1 || echo 100)"
done

echo "Smith-Waterman input, 1 GiB"
head -c 1G <(yes $'>sequence\nMKWVTFISLLFLFSSAYSRGVFRRDAHKSEVAHRFKDLGEENFKALVLIAFAQYLQQCPF') >"$folder/database.fasta"
sync "$folder/database.fasta"
"$build/examples/smith_waterman" "$folder/database.fasta" --input-only
