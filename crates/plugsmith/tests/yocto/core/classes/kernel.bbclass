PACKAGE_ARCH = "board"
