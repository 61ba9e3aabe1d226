starsink_module(run
  LIBRARIES starsink_pipeline starsink_file starsink_http starsink_kafka starsink_monitor
  SOURCES
    preflight.cpp
    runner.cpp
    survey.cpp
)
