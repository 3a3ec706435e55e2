#!/usr/bin/env bash
# An installation runs the demo without the checkout.
#
# usage: install_test.sh archive|clone
#   archive  packs this build with CPack, and runs a short demo with the checkout hidden
#   clone    clones HEAD, installs it as the Dockerfile does, deletes the clone, and runs the whole demo. Slow.
set -euo pipefail
# shellcheck source=tests/cluster/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
cd "$test_directory"
prefix=$test_directory/installed
package_manager=$(command -v micromamba || command -v mamba || command -v conda) || skip "needs micromamba, mamba or conda"
isolated_env=(env -u SED_BUILD -u CONDA_PREFIX -u OPAL_PREFIX "PATH=$(dirname "$package_manager"):/usr/local/bin:/usr/bin:/bin")

if [[ $1 == archive ]]; then
  unshare --map-root-user --mount true || skip "needs a mount namespace"
  cpack --config "$SED_BUILD/CPackConfig.cmake" -B packed >cpack.log
  mkdir "$prefix"
  tar -xf packed/*.tar.gz -C "$prefix" --strip-components=1
  cp "$root/tests/cluster/short_run.toml" .
  # shellcheck disable=SC2016
  isolated_env=(unshare --map-root-user --mount sh -c 'mount -t tmpfs tmpfs "$0" && exec "$@"' "$root" "${isolated_env[@]}")
  config_options=(--config short_run.toml)
else
  git clone --quiet "file://$root" clone
  for entry in clone/* clone/.[a-z]*; do grep -q -x -F "!${entry#clone/}" "$root/.dockerignore" || rm -rf "$entry"; done
  install_command=$(sed -n 's/^RUN \(scripts\/install\) \/opt\/sed_dist$/\1/p' "$root/docker/Dockerfile")
  (cd clone && "${isolated_env[@]}" "./$install_command" "$prefix") >install.log 2>&1 || fail "the installation failed"
  rm -rf clone
  config_options=()
fi

"${isolated_env[@]}" "$prefix/bin/sed_env" mpirun -np 2 sed_dist "${config_options[@]}" --out run >run.log 2>&1 || fail "the demo failed"
tail -n 8 run.log
"${isolated_env[@]}" "$prefix/bin/sed_dist" detect --model run run/builtin_corpus/audio/validation >detect.log 2>&1 ||
  fail "sed_dist does not run without sed_env"
ffmpeg -v error -i run/builtin_corpus/audio/train/weak/weak_000000.wav memo.m4a
"${isolated_env[@]}" "$prefix/bin/sed_dist" detect --model run memo.m4a >m4a.log 2>&1 || fail "sed_dist cannot decode with FFmpeg"
[[ $("${isolated_env[@]}" "$prefix/bin/sed_preprocess" --version) =~ ^sed_preprocess\ [0-9.]+$ ]] || fail "sed_preprocess --version printed no version"
for file in configs/dcase2022.toml slurm/submit.sh monitoring/grafana/dashboards/training.json docs/cluster.md; do
  [[ -f $prefix/share/sed_dist/$file ]] || fail "$file is not installed"
done
[[ -x $prefix/share/sed_dist/slurm/job.sh ]] || fail "slurm/job.sh is not executable"

# Builds the C++ example with the system's CMake and compiler.
echo 'cmake_minimum_required(VERSION 4.4)' >version.cmake
"${isolated_env[@]}" sh -c 'cmake -P version.cmake && command -v g++ && command -v make' || skip "needs CMake 4.4, g++ and make"
clip=memo.m4a
"${isolated_env[@]}" env -u CC -u CXX -u CXXFLAGS -u LDFLAGS -u CMAKE_PREFIX_PATH sh -c \
  "cmake -S '$prefix/share/sed_dist/examples/cpp' -B example -DCMAKE_PREFIX_PATH='$prefix' && cmake --build example" \
  >example.log 2>&1 || fail "the example does not build"
"${isolated_env[@]}" example/list_events run $clip | xargs -r printf '%.3f %.3f %s\n' >events.log || fail "the example failed"
"${isolated_env[@]}" "$prefix/bin/sed_dist" detect --model run $clip | awk 'NR > 1 { print $2, $3, $4 }' | diff - events.log ||
  fail "the example's events differ from those of sed_dist detect"
