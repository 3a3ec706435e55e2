# share/sed_dist has the checkout's layout, so that relative paths between scripts are valid in both.
set(share_directory share/sed_dist)
set(install_rpath $ORIGIN $ORIGIN/../lib)

install(TARGETS sed_dist sed_preprocess sed_commands RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(DIRECTORY configs docs examples monitoring slurm tools DESTINATION ${share_directory} USE_SOURCE_PERMISSIONS
  PATTERN __pycache__ EXCLUDE PATTERN targets EXCLUDE)
install(FILES CHANGELOG.md LICENSE README.md DESTINATION ${share_directory})

include(CMakePackageConfigHelpers)
install(TARGETS sed_library EXPORT sed_distTargets LIBRARY DESTINATION lib FILE_SET HEADERS DESTINATION include)
install(EXPORT sed_distTargets NAMESPACE sed_dist:: DESTINATION lib/cmake/sed_dist)
configure_file(cmake/sed_distConfig.cmake.in install/sed_distConfig.cmake @ONLY)
write_basic_package_version_file(install/sed_distConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/install/sed_distConfig.cmake ${PROJECT_BINARY_DIR}/install/sed_distConfigVersion.cmake
  DESTINATION lib/cmake/sed_dist)

# scripts/build links against a conda environment inside the checkout. The installation therefore includes a file that
# pins the runtime packages, from which sed_env creates a separate environment.
if(SED_ENVIRONMENT)
  file(READ environments/${SED_ENVIRONMENT}.yml environment_text)
  string(REGEX REPLACE "# Only to build.*" "" environment_text "${environment_text}")
  string(REGEX MATCHALL "\n  - [a-z0-9_-]+" package_lines "${environment_text}")
  set(pinned_environment "channels: [conda-forge, nodefaults]\ndependencies:\n")
  foreach(line IN LISTS package_lines)
    string(REPLACE "\n  - " "" name "${line}")
    file(GLOB package_record ${PROJECT_SOURCE_DIR}/.env/${SED_ENVIRONMENT}/conda-meta/${name}-[0-9]*.json)
    string(REGEX REPLACE ".*/${name}-([^-]+)-([^-]+)\\.json" "  - ${name}=\\1=\\2\n" pinned_package "${package_record}")
    string(APPEND pinned_environment "${pinned_package}")
  endforeach()
  file(CONFIGURE OUTPUT install/${SED_ENVIRONMENT}.yml CONTENT "${pinned_environment}")
  file(CREATE_LINK ../${share_directory}/scripts/env ${PROJECT_BINARY_DIR}/install/sed_env SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/install/${SED_ENVIRONMENT}.yml environments/oracle.yml DESTINATION ${share_directory}/environments)
  install(FILES ${PROJECT_BINARY_DIR}/install/sed_env DESTINATION bin)
  install(PROGRAMS scripts/env DESTINATION ${share_directory}/scripts)
  install(FILES scripts/mpi_defaults.sh DESTINATION ${share_directory}/scripts)
  list(APPEND install_rpath $ORIGIN/../${share_directory}/.env/${SED_ENVIRONMENT}/lib)
endif()
set_target_properties(sed_dist sed_preprocess sed_commands sed_library PROPERTIES
  INSTALL_RPATH "${install_rpath}" INSTALL_RPATH_USE_LINK_PATH ON)
if(TARGET sed_ffmpeg)
  install(TARGETS sed_ffmpeg LIBRARY DESTINATION lib)
  set_target_properties(sed_ffmpeg PROPERTIES INSTALL_RPATH "${install_rpath}" INSTALL_RPATH_USE_LINK_PATH ON)
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
if(SED_CUDA)
  set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR}-cuda)
else()
  set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR}-cpu)
endif()
include(CPack)
