# shellcheck shell=bash
# Chooses between the CPU build and the CUDA build. job.sh sources this file.

# Succeeds if the checkout or installation at $1 has the build $2, which is cpu or cuda.
has_build() {
  local root=$1 build_directory=$1/build
  [[ $2 == cpu ]] || build_directory+=-$2
  if [[ -f $root/CMakeLists.txt ]]; then
    [[ -x ${SED_BUILD_IN:-$build_directory}/bin/sed_dist ]]
  else
    [[ -f $root/environments/$2.yml ]]
  fi
}

# Exports SED_ENV for a job on the device $2, which is cpu or cuda, unless the user has set it. Fails if a job on cuda
# has no CUDA build at $1: scripts/env would otherwise download the CUDA libraries while the GPUs are idle.
select_build() {
  local root=$1 device=$2 remedy
  if [[ $device == cpu ]]; then
    [[ ${SED_ENV:-} ]] || has_build "$root" cpu || ! has_build "$root" cuda || export SED_ENV=cuda
    return 0
  fi
  export SED_ENV=${SED_ENV:-cuda}
  [[ $SED_ENV == cuda ]] || return 0
  has_build "$root" cuda && return 0
  remedy="Run: SED_ENV=cuda $root/scripts/build"
  [[ -f $root/CMakeLists.txt ]] || remedy="In a checkout, run: SED_ENV=cuda scripts/install PREFIX, and submit from PREFIX"
  echo "error: this job has GPUs, but $root has no CUDA build. $remedy" >&2
  return 1
}
