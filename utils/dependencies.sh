#!/usr/bin/env bash
# dependencies.sh wheel|windows CACHE [PACKAGE...]
# Builds the libraries that Turbid needs as static ones, from Debian's source packages, and installs
# them into CACHE/wheel or CACHE/windows. What is there already is not built again.
set -euo pipefail
cmake_folder=$(realpath "$(dirname "$0")/../cmake")
system=$1
cache=$(realpath -m "$2")
prefix=$cache/$system
packages=${*:3}
mkdir -p "$prefix/licenses" "$cache/apt/lists/partial"

export CMAKE_TOOLCHAIN_FILE=$cmake_folder/$system.cmake
if [ "$system" = wheel ]; then
    [ -d "$cache/glibc" ] ||
        micromamba create -qy -p "$cache/glibc" -c conda-forge sysroot_linux-64=2.28
    root=$cache/glibc/x86_64-conda-linux-gnu/sysroot
    tools=(CC="gcc -fPIC --sysroot=$root -B$root/usr/lib64")
    target=x86_64-linux-gnu
else
    target=x86_64-w64-mingw32
    tools=(CC="$target-gcc-posix" AR="$target-ar" RANLIB="$target-ranlib")
    export WINEPREFIX=$cache/wine WINEDEBUG=-all # HDF5 runs programs of its own as it builds
fi

# apt with lists of its own, which needs no root. It uses this machine's mirrors.
private_apt() {
    apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Dir::Etc::SourceList="$cache/apt/sources.list" \
        -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$cache/apt/lists" \
        -o Dir::Cache="$cache/apt" "$@"
}

# matio and zlib are Debian 13's, and the others Debian 12's.
fetch() {
    if [ -z "${listed:-}" ]; then
        # shellcheck disable=SC2016 # apt expands these
        apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' \
            'Identifier: Packages' | sort -u | sed '/ bookworm /{p;s// trixie /}' >"$cache/apt/sources.list"
        private_apt update
        listed=1
    fi
    local release=bookworm
    case $1 in libmatio | zlib) release=trixie ;; esac
    mkdir -p "$cache/sources/$1"
    (cd "$cache/sources/$1" && private_apt source "$1/$release")
}

# Compression takes the time of a save, so only HDF5 itself is built with less than -O2.
with_cmake() {
    cmake -S "$source" -B . -DCMAKE_BUILD_TYPE=Release \
        -DCMAKE_C_FLAGS_RELEASE="-O${level:-2} -DNDEBUG -w -I$prefix/include" \
        -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_PREFIX_PATH="$prefix" \
        -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF "$@"
    cmake --build . -j "${JOBS:-1}" --target install
}

build() {
    case $1 in
    zlib)
        env "${tools[@]}" CFLAGS=-O2 "$source/configure" --static --prefix="$prefix"
        make -j "${JOBS:-1}" install
        ;;
    xz-utils)
        "$source/configure" "${tools[@]}" CFLAGS=-O2 --host=$target --prefix="$prefix" \
            --disable-{shared,nls,threads,dependency-tracking}
        make -j "${JOBS:-1}" -C src/liblzma install
        ;;
    lz4) source=$source/build/cmake with_cmake -DLZ4_BUILD_{CLI,LEGACY_LZ4C}=OFF ;;
    cjson) with_cmake -DENABLE_{CJSON_TEST,CUSTOM_COMPILER_FLAGS,PUBLIC_SYMBOLS}=OFF \
        -DENABLE_HIDDEN_SYMBOLS=ON ;;
    nifticlib) with_cmake -DNIFTI_BUILD_{APPLICATIONS,TESTING}=OFF -DUSE_NIFTICDF_CODE=OFF \
        -DNIFTI_INSTALL_NO_DOCS=ON ;;
    libmatio) # It asks for a C++ compiler, and has no C++. MinGW spells one header otherwise.
        [ "$system" != windows ] || echo '#include <windows.h>' >"$prefix/include/Windows.h"
        with_cmake -DMATIO_{SHARED,MAT73,WITH_HDF5,BUILD_TESTING}=OFF -DCMAKE_CXX_COMPILER_FORCED=ON
        ;;
    hdf5)
        # HDF5 1.10.8 includes this header wherever there is a unistd.h, and uses nothing of it.
        [ "$system" != windows ] || install -D /dev/null "$prefix/include/sys/wait.h"
        level=1 with_cmake -DHDF5_NO_PACKAGES=ON \
            -DHDF5_BUILD_{TOOLS,UTILS,EXAMPLES,CPP_LIB,FORTRAN,JAVA}=OFF \
            -DHDF5_ENABLE_{SZIP_SUPPORT,EMBEDDED_LIBINFO}=OFF -DHDF5_ENABLE_Z_LIB_SUPPORT=ON
        ;;
    esac
}

for package in ${packages:-zlib xz-utils lz4 cjson nifticlib libmatio hdf5}; do
    [ ! -e "$prefix/licenses/$package" ] || continue
    compgen -G "$cache/sources/$package/*/" >/dev/null || fetch "$package"
    source=$(echo "$cache/sources/$package"/*/)
    objects=$cache/objects/$system/$package
    echo "Building $package; its log is $objects/build.log"
    mkdir -p "$objects"
    (cd "$objects" && build "$package") >"$objects/build.log" 2>&1
    cp "$source/debian/copyright" "$prefix/licenses/$package"
done
