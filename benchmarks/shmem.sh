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
for _ in 1 2 3; do
  echo "== The host heap: Headrace, then Open MPI's OpenSHMEM"
  "${two[@]}" --bind-to core "$scratch/headrace" >"$scratch/ours"
  # With its memory hooks, Open MPI's crashes at exit.
  "${two[@]}" --bind-to core --mca memory ^patcher "$scratch/open-mpi" >"$scratch/theirs"
  paste "$scratch/ours" "$scratch/theirs" | awk -F '\t' '{ printf "  %-22s %-5s %8s %8s\n", $1, $2, $3, $6 }'
done

if nvidia-smi -L &>/dev/null; then
  echo "== The device heap, within a node"
  "${two[@]}" "$build/benchmarks/headrace_shmem_benchmarks"
  echo "== The device heap, by UCX and MPI over TCP"
  HEADRACE_SHMEM_LOCAL=0 UCX_TLS=tcp,self OMPI_MCA_btl=self,tcp "${two[@]}" "$build/benchmarks/headrace_shmem_benchmarks"
fi
