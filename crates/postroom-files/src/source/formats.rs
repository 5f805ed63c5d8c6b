//! The formats that cannot be typed as text.

use crate::MediaType;
use crate::name::split_extension;

/// The extensions are listed, since the usual tables take `.ts` and `.mod` for films.
pub(super) fn has_binary_extension(name: &str) -> bool {
    let extension = split_extension(name).1.trim_start_matches('.').to_ascii_lowercase();
    EXTENSIONS.split(' ').any(|binary| binary == extension)
}

pub(super) fn is_binary_type(media_type: &MediaType) -> bool {
    let (family, subtype) = media_type.essence().split_once('/').unwrap_or_default();
    let subtype = subtype.trim_start_matches("x-");
    match family {
        _ if subtype.ends_with("+xml") || TEXT_MEDIA.contains(&subtype) => false,
        "audio" | "font" | "image" | "video" => true,
        "application" => {
            APPLICATIONS.split(' ').any(|binary| binary == subtype)
                || SUITES.iter().any(|suite| subtype.starts_with(suite))
                || subtype.ends_with("+zip")
        }
        _ => false,
    }
}

const EXTENSIONS: &str = "pdf xps epub mobi djvu \
    doc docx docm dotx xls xlsx xlsm xlsb xltx ppt pptx pptm pps ppsx potx vsd vsdx one msg pst \
    odt ods odp odg ott ots pages numbers mdb accdb sqlite parquet \
    png jpg jpeg jfif gif webp bmp tif tiff heic heif avif jxl ico psd dng cr2 nef dwg \
    zip 7z rar tar gz tgz bz2 xz zst cab iso dmg jar apk deb rpm pkpass \
    mp3 m4a aac wav flac ogg oga opus wma aif aiff amr mid midi \
    mp4 m4v mov avi mkv webm wmv mpg mpeg 3gp flv \
    ttf otf woff woff2 exe dll msi wasm p12 pfx";
const APPLICATIONS: &str = "7z-compressed bzip2 gzip java-archive msdownload msword ogg pdf \
    rar-compressed tar vnd.android.package-archive vnd.rar vnd.sqlite3 vnd.visio wasm xz zip \
    zip-compressed zstd";
const SUITES: &[&str] = &[
    "vnd.apple.keynote",
    "vnd.apple.numbers",
    "vnd.apple.pages",
    "vnd.ms-excel",
    "vnd.ms-outlook",
    "vnd.ms-powerpoint",
    "vnd.ms-word",
    "vnd.oasis.opendocument.",
    "vnd.openxmlformats-officedocument.",
];
/// Playlists and drawings that are written as text.
const TEXT_MEDIA: &[&str] = &["mpegurl", "scpls", "vnd.dxf", "xbitmap", "xpixmap"];
