starsink_module(sources LIBRARIES starsink_formats starsink_config starsink_sink
                SOURCES inspection.cpp record_recall.cpp record_stream.cpp)
starsink_module(connectors SOURCES registry.cpp)

# Each source is a module of its own.
foreach(source IN ITEMS file http kafka)
  add_subdirectory(${source})
  target_link_libraries(starsink_connectors PUBLIC starsink_${source})
endforeach()
