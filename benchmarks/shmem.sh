#!/usr/bin/env bash
# OpenSHMEM beside its peers. Usage: benchmarks/shmem.sh BUILD
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$1
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
two=("$root/scripts/mpirun" -n 2)

"$build/headrace-oshcc" -O2 "$root/benchmarks/shmem/host.c" -o "$scratch/headrace"
oshcc -O2 "$root/benchmarks/shmem/host.c" -o "$scratch/open-mpi"
for _ in {1..15}; do
  "${two[@]}" --bind-to core "$scratch/headrace" >>"$scratch/ours"
  # With its memory hooks, Open MPI's crashes at exit.
  "${two[@]}" --bind-to core --mca memory ^patcher "$scratch/open-mpi" >>"$scratch/theirs"
done
summarize() { awk -F '\t' -v name="$1" '$1 == name { print $2 }' "$2" | sort -g | xargs | awk '{ print $8, "(" $1, "to", $15 ")" }'; }
echo "== The host heap, median (range) of 15 runs: Headrace, then Open MPI's OpenSHMEM"
cut -f 1 "$scratch/ours" | awk '!seen[$0]++' | while read -r name; do
  printf '  %-28s%-24s%s\n' "$name" "$(summarize "$name" "$scratch/ours")" "$(summarize "$name" "$scratch/theirs")"
done

if nvidia-smi -L &>/dev/null; then
  echo "== The device heap, within a node"
  "${two[@]}" "$build/benchmarks/headrace_shmem_benchmarks"
  echo "== The device heap, by UCX and MPI over TCP"
  HEADRACE_SHMEM_LOCAL=0 UCX_TLS=tcp,self OMPI_MCA_btl=self,tcp "${two[@]}" "$build/benchmarks/headrace_shmem_benchmarks"
fi
