"""The libraries that go into Tenon's packages, and how each is built.

Each is a source package of Debian 12, which gives it a fixed version, a signature, the
fixes of its latest point release and a statement of its licence.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    package: str  # Debian's name for the source
    version: str  # the makers' part of Debian's version
    module: str  # pkg-config's name for it
    links: str  # for the linker's command line
    options: str = ""  # for the makers' CMake project
    sources: str = ""  # or else the files to compile...
    headers: str = ""  # ...with the headers to install...
    header_folder: str = ""  # ...and where they go, under include/
    flags: str = ""  # for the compiler; {source} is the source's folder
    user_flags: str = ""  # what a file that includes its headers needs
    needs: tuple[str, ...] = ()
    shared: bool = False  # the LGPL asks that users can replace it


RECIPES = {
    "cjson": Recipe(
        "cjson",
        "1.7.15",
        "libcjson",
        "-lcjson",
        sources="cJSON.c",
        headers="cJSON.h",
        flags="-DENABLE_LOCALES",
        user_flags="-DCJSON_HIDE_SYMBOLS",
    ),
    "utf8proc": Recipe(
        "utf8proc",
        "2.8.0",
        "libutf8proc",
        "-lutf8proc",
        sources="utf8proc.c",
        headers="utf8proc.h",
        user_flags="-DUTF8PROC_STATIC",
    ),
    "pcre2": Recipe(
        "pcre2",
        "10.42",
        "libpcre2-8",
        "-lpcre2-8",
        options="PCRE2_BUILD_PCRE2GREP=OFF PCRE2_BUILD_TESTS=OFF",
        user_flags="-DPCRE2_STATIC",
    ),
    "csv": Recipe(
        "libcsv", "3.0.3", "libcsv", "-lcsv", sources="libcsv.c", headers="csv.h", shared=True
    ),
    "yaml": Recipe(
        "libyaml",
        "0.2.5",
        "yaml-0.1",
        "-lyaml",
        options="YAML_STATIC_LIB_NAME=yaml",
        user_flags="-DYAML_DECLARE_STATIC",
    ),
    "zlib": Recipe(
        "zlib",
        "1.2.13",
        "zlib",
        "-lz",
        sources="adler32.c compress.c crc32.c deflate.c inffast.c inflate.c inftrees.c trees.c "
        "uncompr.c zutil.c",
        headers="zlib.h zconf.h",
    ),
    "zip": Recipe(
        "libzip",
        "1.7.3",
        "libzip",
        "-lzip",
        options="ENABLE_COMMONCRYPTO=OFF ENABLE_GNUTLS=OFF ENABLE_MBEDTLS=OFF ENABLE_OPENSSL=OFF "
        "ENABLE_WINDOWS_CRYPTO=OFF ENABLE_BZIP2=OFF ENABLE_LZMA=OFF BUILD_TOOLS=OFF "
        "BUILD_REGRESS=OFF BUILD_EXAMPLES=OFF BUILD_DOC=OFF",
        user_flags="-DZIP_STATIC",
        needs=("zlib",),
    ),
    "png": Recipe(
        "libpng1.6",
        "1.6.39",
        "libpng",
        "-lpng16",
        options="PNG_SHARED=OFF PNG_TESTS=OFF PNG_EXECUTABLES=OFF PNG_HARDWARE_OPTIMIZATIONS=OFF "
        "AWK=OFF",
        flags="-DPNG_ARM_NEON_OPT=0",
        needs=("zlib",),
    ),
    "jpeg": Recipe(
        "libjpeg-turbo",
        "2.1.5",
        "libjpeg",
        "-ljpeg",
        options="ENABLE_SHARED=OFF WITH_SIMD=OFF WITH_TURBOJPEG=OFF",
    ),
    "webp": Recipe(
        "libwebp",
        "1.2.4",
        "libwebpdemux",
        "-lwebp",
        sources="src/dec/*.c src/demux/*.c src/dsp/alpha*.c src/dsp/cpu.c src/dsp/dec*.c "
        "src/dsp/filters*.c src/dsp/lossless.c src/dsp/lossless_sse*.c src/dsp/lossless_neon.c "
        "src/dsp/rescaler*.c src/dsp/upsampling*.c src/dsp/yuv*.c src/utils/*.c",
        headers="src/webp/*.h",
        header_folder="webp",
    ),
    "tiff": Recipe(
        "tiff",
        "4.5.0",
        "libtiff-4",
        "-ltiff",
        options="tiff-tools=OFF tiff-tests=OFF tiff-contrib=OFF tiff-docs=OFF cxx=OFF jbig=OFF "
        "lerc=OFF lzma=OFF zstd=OFF webp=OFF libdeflate=OFF ld-version-script=OFF",
        needs=("jpeg", "zlib"),
    ),
    "stb": Recipe(
        "libstb",
        "0.0~git20220908",
        "stb",
        "-lstb",
        sources="stb_image.h",
        headers="stb_image.h",
        flags="-DSTB_IMAGE_IMPLEMENTATION -DSTBI_ONLY_BMP -DSTBI_ONLY_GIF",
    ),
    "ogg": Recipe("libogg", "1.3.5", "ogg", "-logg", options="INSTALL_DOCS=OFF"),
    "vorbis": Recipe("libvorbis", "1.3.7", "vorbis", "-lvorbis", needs=("ogg",)),
    "flac": Recipe(
        "flac",
        "1.4.2",
        "flac",
        "-lFLAC",
        options="BUILD_CXXLIBS=OFF BUILD_PROGRAMS=OFF BUILD_EXAMPLES=OFF BUILD_DOCS=OFF "
        "INSTALL_MANPAGES=OFF WITH_ASM=OFF WITH_STACK_PROTECTOR=OFF WITH_FORTIFY_SOURCE=OFF",
        user_flags="-DFLAC__NO_DLL",
        needs=("ogg",),
    ),
    "opus": Recipe(
        "opus",
        "1.3.1",
        "opus",
        "-lopus",
        sources="celt/[!o]*.c silk/*.c silk/float/*.c src/analysis.c src/mapping_matrix.c "
        "src/mlp*.c src/opus.c src/opus_*coder.c src/opus_multistream.c src/repacketizer.c",
        headers="include/*.h",
        header_folder="opus",
        flags="-DOPUS_BUILD -DOPUS_EXPORT= -DVAR_ARRAYS -DHAVE_LRINTF -I{source}/include "
        "-I{source}/celt -I{source}/silk -I{source}/silk/float",
    ),
    "sndfile": Recipe(
        "libsndfile",
        "1.2.0",
        "sndfile",
        "-lsndfile",
        options="BUILD_PROGRAMS=OFF BUILD_EXAMPLES=OFF ENABLE_CPACK=OFF ENABLE_MPEG=OFF",
        user_flags="-DFLAC__NO_DLL",
        needs=("flac", "vorbis", "opus"),
        shared=True,
    ),
    "soxr": Recipe(
        "libsoxr",
        "0.1.3",
        "soxr",
        "-lsoxr",
        options="BUILD_TESTS=OFF WITH_OPENMP=OFF WITH_LSR_BINDINGS=OFF WITH_DEV_TRACE=OFF",
        shared=True,
    ),
    "check": Recipe("check", "0.15.2", "check", "-lcheck", options="BUILD_TESTING=OFF"),
}
FOR_TESTS = {"check"}  # these go into no package
