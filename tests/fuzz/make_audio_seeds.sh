#!/usr/bin/env bash
# Writes a 0.1 s tone into DIRECTORY, in each container format that src/audio/container.cpp parses.
#
# usage: scripts/env tests/fuzz/make_audio_seeds.sh DIRECTORY
set -euo pipefail

mkdir -p "$1"
cd "$1"
ffmpeg -nostdin -v error -y -f lavfi -i sine=sample_rate=8000:duration=0.1 \
  seed.wav seed.w64 seed.aiff seed.caf seed.au seed.mp3 \
  -rf64 always rf64.wav \
  -metadata_header_padding 0 seed.flac \
  -c:a libopus seed.ogg \
  -write_xing 0 -id3v2_version 0 no_xing.mp3
for extension in wav flac ogg; do
  cat "seed.$extension" "seed.$extension" >"concatenated.$extension"
done
