# From the repository's root:
#   docker build -f docker/Dockerfile -t sed_dist .
#   docker build -f docker/Dockerfile -t sed_dist:cuda --build-arg SED_ENV=cuda .
# The CUDA libraries come from the environment, and the driver from the host, so both images have the same base.

ARG SED_ENV=cpu

FROM mambaorg/micromamba:2-debian12-slim AS build
ARG SED_ENV
USER root
WORKDIR /source
COPY . .
RUN scripts/install /opt/sed_dist

FROM debian:12-slim AS runtime-cpu

# Enroot and Pyxis expose the GPUs only to an image that sets NVIDIA_VISIBLE_DEVICES. The CPU image must not set it,
# because their NVIDIA hook fails on a node without a driver.
FROM runtime-cpu AS runtime-cuda
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM runtime-${SED_ENV}
COPY --from=build /opt/sed_dist /opt/sed_dist
RUN useradd --uid 1000 --create-home trainer && install -d -o trainer /work
ENV PATH=/opt/sed_dist/bin:$PATH
USER 1000
WORKDIR /work
ENTRYPOINT ["sed_env"]
CMD ["sed_dist", "--help"]
