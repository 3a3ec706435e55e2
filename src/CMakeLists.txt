# In dependency order: each layer uses only those above it in this file.

sed_layer(base
  USES nlohmann_json::nlohmann_json Threads::Threads
  WRAPS Boost::context PkgConfig::utf8proc PkgConfig::xxhash utfcpp)
target_compile_definitions(sed_base PUBLIC SED_VERSION="${PROJECT_VERSION}")

sed_layer(config USES sed_base WRAPS tomlplusplus::tomlplusplus)
sed_embed_configurations(sed_config)

sed_layer(telemetry EXCLUDE metrics_server USES sed_base WRAPS spdlog::spdlog)

# A separate library, so that `sed_dist score` and libsed_dist do not link Prometheus.
add_library(sed_metrics_server STATIC telemetry/metrics_server.cpp)
target_link_libraries(sed_metrics_server PUBLIC sed_telemetry PRIVATE prometheus-cpp::pull)
set_target_properties(sed_metrics_server PROPERTIES UNITY_BUILD OFF) # otherwise GCC warns about its private types

sed_layer(annotations USES sed_config sed_telemetry)
sed_layer(postprocess USES sed_annotations)
sed_layer(metrics USES sed_postprocess)
sed_layer(results USES sed_metrics)

# The layers above do not use LibTorch.

if(SED_CUDA)
  set(other_backend "emulated|_none\\.")
else()
  set(other_backend "_cuda\\.")
endif()

sed_layer(runtime TENSORS EXCLUDE ${other_backend} USES sed_config WRAPS ${CMAKE_DL_LIBS})

sed_layer(ops TENSORS USES sed_runtime)
sed_cuda_sources(ops)
file(GLOB kernel_sources ops/cpu/*.cpp ops/cuda/*.cu) # these have private names in common
set_source_files_properties(${kernel_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

sed_layer(serialization TENSORS USES sed_telemetry)

sed_layer(audio TENSORS EXCLUDE ffmpeg_decoder
  USES sed_annotations sed_ops
  WRAPS Boost::headers PkgConfig::sndfile PkgConfig::soxr ${CMAKE_DL_LIBS})

# A module, so that FFmpeg's libraries are loaded only for a file that needs them.
if(TARGET PkgConfig::ffmpeg)
  add_library(sed_ffmpeg MODULE audio/container.cpp audio/ffmpeg_decoder.cpp)
  target_include_directories(sed_ffmpeg PRIVATE ${PROJECT_BINARY_DIR}/layers/audio)
  target_link_libraries(sed_ffmpeg PRIVATE sed_base Boost::headers PkgConfig::ffmpeg)
  set_target_properties(sed_ffmpeg PROPERTIES UNITY_BUILD OFF)
  add_dependencies(sed_audio sed_ffmpeg)
endif()

sed_layer(features TENSORS USES sed_ops)
sed_layer(nn TENSORS USES sed_ops sed_serialization)
sed_layer(models TENSORS USES sed_metrics sed_nn)
sed_layer(inference TENSORS USES sed_audio sed_features sed_models)
sed_layer(export TENSORS USES sed_inference WRAPS sed_onnx_proto)

# The layers above do not use MPI or HDF5.

sed_layer(distributed TENSORS EXCLUDE ${other_backend} USES sed_ops WRAPS MPI::MPI_C $<TARGET_NAME_IF_EXISTS:nccl>)
target_compile_definitions(sed_distributed PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

# A separate library, because HDF5 adds definitions that the precompiled headers were not built with.
add_library(sed_shard STATIC data/shard.cpp)
target_include_directories(sed_shard PRIVATE ${PROJECT_BINARY_DIR}/layers/data)
target_link_libraries(sed_shard PRIVATE sed_annotations sed_serialization HighFive::HighFive)

sed_layer(data TENSORS EXCLUDE "data/shard\\."
  USES sed_audio sed_distributed sed_features sed_metrics sed_serialization sed_shard)
sed_layer(synthesis TENSORS USES sed_audio WRAPS PkgConfig::soxr)
sed_layer(optim TENSORS USES sed_nn)
sed_layer(training TENSORS USES sed_data sed_inference sed_optim sed_results)

sed_layer(report TENSORS USES sed_inference sed_results WRAPS pantor::inja PNG::PNG simdutf::simdutf)
sed_embed_page(sed_report)

sed_layer(experiment TENSORS USES sed_metrics_server sed_report sed_training)
sed_layer(stages TENSORS USES sed_experiment sed_synthesis)
sed_layer(diagnostics TENSORS USES sed_training)
