B = "${WORKDIR}/build"

do_compile() {
    cmake -G Ninja -S ${OECMAKE_SOURCEPATH} -B ${B} -DCMAKE_SYSTEM_NAME=Linux \
        -DCMAKE_INSTALL_PREFIX=/usr -DCMAKE_INSTALL_LIBDIR=lib
    cmake --build ${B}
}

do_install() {
    DESTDIR=${D} cmake --install ${B}
}
