//! The names of files as git lists them, which are bytes, and as our records keep them, which is text.
//!
//! A byte that is not UTF-8 stands as U+FFFD and two hex digits, and so does each byte of U+FFFD itself. Every other
//! name is unchanged, and each leads back to exactly its file.

use std::{ffi::OsString, os::unix::ffi::OsStringExt, path::PathBuf};

const ESCAPE: char = char::REPLACEMENT_CHARACTER;

fn escaped(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{ESCAPE}{byte:02x}")).collect()
}

pub fn name_of(bytes: &[u8]) -> String {
    let mut name = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        match chunk.valid() {
            valid if valid.contains(ESCAPE) => name += &valid.replace(ESCAPE, &escaped(ESCAPE.to_string().as_bytes())),
            valid => name += valid,
        }
        name += &escaped(chunk.invalid());
    }
    name
}

fn bytes_of(name: &str) -> Vec<u8> {
    let mut parts = name.split(ESCAPE);
    let mut bytes: Vec<u8> = parts.next().unwrap_or_default().into();
    for part in parts {
        match part.get(..2).and_then(|digits| hex::decode(digits).ok()) {
            Some(byte) => bytes.extend(byte.iter().chain(&part.as_bytes()[2..])),
            None => bytes.extend(format!("{ESCAPE}{part}").bytes()),
        }
    }
    bytes
}

pub fn path_of(name: &str) -> PathBuf {
    OsString::from_vec(bytes_of(name)).into()
}

/// The input of a command that reads names with `-z`.
pub fn listing_of(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<u8> {
    let mut listing = Vec::new();
    for name in names {
        listing.extend(bytes_of(name.as_ref()));
        listing.push(0);
    }
    listing
}

/// The output of a command that was given `-z`. [`path_of`] leads from each name in it to its file.
pub(super) fn fields_of(output: &[u8]) -> Vec<String> {
    name_of(output).split_terminator('\0').map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_leads_back_to_its_bytes() {
        assert_eq!(name_of("src/café.rs".as_bytes()), "src/café.rs");
        assert_eq!(name_of(b"caf\xe9.pem"), "caf\u{fffd}e9.pem");
        for bytes in [&b"caf\xe9.txt"[..], b"\xff\xfe", b"\xe2\x82", "\u{fffd}e9".as_bytes(), "a\u{fffd}".as_bytes()] {
            assert_eq!(bytes_of(&name_of(bytes)), bytes);
        }
    }
}
