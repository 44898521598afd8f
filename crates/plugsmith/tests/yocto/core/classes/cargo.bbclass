# Compiling plugsmith once more would take minutes.
do_compile[noexec] = "1"
