starsink_test(config starsink_config)
