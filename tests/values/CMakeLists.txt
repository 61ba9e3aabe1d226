find_package(rapidcheck REQUIRED)
starsink_test(values starsink_values rapidcheck)
