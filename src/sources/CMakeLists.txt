# Each source is a module of its own.
add_subdirectory(file)
add_subdirectory(http)
add_subdirectory(kafka)
