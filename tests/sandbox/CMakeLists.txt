find_package(CURL REQUIRED)
starsink_test(sandbox starsink_test_support CURL::libcurl)
