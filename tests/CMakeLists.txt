if(SED_FUZZ)
  add_executable(sed_fuzzer fuzz/fuzzer.cpp fuzz/parsers.cpp ${PROJECT_SOURCE_DIR}/src/audio/container.cpp)
  target_include_directories(sed_fuzzer PRIVATE ${PROJECT_BINARY_DIR}/layers/audio)
  target_link_libraries(sed_fuzzer PRIVATE sed_models Boost::headers -fsanitize=fuzzer)
  return()
endif()

find_package(GTest REQUIRED)
include(GoogleTest)
set(CMAKE_POSITION_INDEPENDENT_CODE OFF) # else the library and the program could not share precompiled headers

add_library(sed_test_support STATIC support/audio.cpp support/corpus.cpp support/support.cpp)
target_include_directories(sed_test_support PUBLIC .)
target_link_libraries(sed_test_support PUBLIC sed_stages GTest::gmock_main PRIVATE PkgConfig::sndfile)
target_compile_definitions(sed_test_support PUBLIC SED_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_precompile_headers(sed_test_support PRIVATE
  <ATen/ATen.h> <filesystem> <format> <gmock/gmock.h> <nlohmann/json.hpp>)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  unit/*.cpp parity/*.cpp integration/*.cpp)
if(SED_CUDA)
  list(REMOVE_ITEM test_sources unit/runtime/emulation_test.cpp)
endif()
add_executable(sed_tests ${test_sources} fuzz/mutations_test.cpp fuzz/parsers.cpp)
target_link_libraries(sed_tests PRIVATE sed_library sed_process_setup sed_test_support)

# A separate executable, because the injector replaces C library functions in the process that links it.
add_library(sed_io_fault_injector SHARED io_faults/injector.cpp)
target_include_directories(sed_io_fault_injector PUBLIC .)
target_link_libraries(sed_io_fault_injector PRIVATE ${CMAKE_DL_LIBS})
add_executable(sed_io_fault_tests io_faults/programs_test.cpp io_faults/readers_test.cpp)
target_link_libraries(sed_io_fault_tests PRIVATE sed_io_fault_injector sed_test_support)
target_compile_definitions(sed_io_fault_tests PRIVATE SED_IO_FAULT_INJECTOR="$<TARGET_FILE:sed_io_fault_injector>")

foreach(executable sed_tests sed_io_fault_tests)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${executable} REUSE_FROM sed_test_support)
  endif()
  add_dependencies(${executable} sed_dist sed_preprocess)
endforeach()

# The tests' own code need not be fast, and builds in half the time like this.
target_compile_options(sed_test_support PUBLIC -O0 -U_FORTIFY_SOURCE)

# Tests run side by side, so each keeps to one thread unless it says otherwise. UCX's hooks only slow their start.
foreach(executable sed_tests sed_io_fault_tests)
  gtest_discover_tests(${executable} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 600 ENVIRONMENT OMP_NUM_THREADS=1 ENVIRONMENT_MODIFICATION UCX_MEM_EVENTS=set:no)
endforeach()

# The fused operators again, as CPUs with narrower vectors run them.
foreach(capability avx2 default)
  add_test(NAME OpChecks.${capability} COMMAND sed_tests --gtest_filter=*OpCheck*-*Gpu*)
  set_tests_properties(OpChecks.${capability} PROPERTIES ENVIRONMENT "ATEN_CPU_CAPABILITY=${capability};OMP_WAIT_POLICY=passive")
endforeach()

# Whole systems: Slurm, Prometheus, two hosts, kills, a full disk and an installation.
function(sed_cluster_test name script)
  add_test(NAME Cluster.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/cluster/${script} ${ARGN})
  set_tests_properties(Cluster.${name} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77 COST 100)
endfunction()
sed_cluster_test(SlurmChainsJobsWithMpiOrArray slurm_test.sh chains)
sed_cluster_test(SlurmRequeueIsBitwiseIdentical slurm_test.sh requeues)
sed_cluster_test(SlurmStartsOneRankPerGpu slurm_gpu_test.sh)
sed_cluster_test(SrunWithoutPmixIsRejected srun_test.sh)
sed_cluster_test(EveryDashboardQueryReturnsData monitoring_test.sh)
sed_cluster_test(TwoHostRunIsBitwiseIdentical two_hosts_test.sh)
sed_cluster_test(ResumeAfterSigkillIsBitwiseIdentical soak.sh 5)
sed_cluster_test(ResumeAfterDiskFullIsBitwiseIdentical full_disk_test.sh)
sed_cluster_test(ArchiveRunsWithoutCheckout install_test.sh archive)

# Here it is only compiled and linted. The test of the archive builds it as a user would.
add_executable(list_events ${PROJECT_SOURCE_DIR}/examples/cpp/main.cpp)
target_link_libraries(list_events PRIVATE sed_library)

# Not a test: it measures how busy the queue keeps its ranks.
add_executable(sed_queue_bench ${PROJECT_SOURCE_DIR}/bench/queue.cpp)
target_link_libraries(sed_queue_bench PRIVATE sed_experiment sed_process_setup)

# Regenerates the tables of docs/settings.md. A test fails if they are out of date.
add_executable(sed_settings_page ${PROJECT_SOURCE_DIR}/tools/settings_page.cpp)
target_link_libraries(sed_settings_page PRIVATE sed_config)
add_custom_target(update_settings_page COMMAND sed_settings_page ${PROJECT_SOURCE_DIR}/docs/settings.md)
