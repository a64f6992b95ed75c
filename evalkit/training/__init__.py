"""Models, preprocessing and the engines that train them."""
