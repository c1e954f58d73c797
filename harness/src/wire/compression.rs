//! The five codecs of a record batch.

use std::borrow::Cow;
use std::io::Read;

use super::WireError;

/// The most that one batch may hold once it is decompressed.
pub(super) const LIMIT: usize = 128 << 20;

/// Java clients write snappy in the framing of the xerial library; librdkafka writes it raw.
const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
const XERIAL_VERSIONS_SIZE: usize = 8;

pub(super) fn decompress(codec: u8, bytes: &[u8]) -> Result<Cow<'_, [u8]>, WireError> {
    let plain = match codec {
        0 => return Ok(Cow::Borrowed(bytes)),
        1 => read_bounded(flate2::bufread::MultiGzDecoder::new(bytes)),
        2 => snappy(bytes),
        3 => read_bounded(lz4::Decoder::new(bytes).map_err(failed)?),
        4 => read_bounded(zstd::Decoder::with_buffer(bytes).map_err(failed)?),
        _ => Err(WireError::UnknownCodec(codec)),
    };
    plain.map(Cow::Owned)
}

fn read_bounded(decoder: impl Read) -> Result<Vec<u8>, WireError> {
    let mut plain = Vec::new();
    decoder.take(LIMIT as u64 + 1).read_to_end(&mut plain).map_err(failed)?;
    if plain.len() > LIMIT { Err(WireError::TooLarge) } else { Ok(plain) }
}

fn snappy(bytes: &[u8]) -> Result<Vec<u8>, WireError> {
    let mut plain = Vec::new();
    let Some(framed) = bytes.strip_prefix(XERIAL_MAGIC) else {
        append_snappy_block(&mut plain, bytes)?;
        return Ok(plain);
    };
    let cut_off = || failed("a snappy block is cut off");
    let mut blocks = framed.get(XERIAL_VERSIONS_SIZE..).ok_or_else(cut_off)?;
    while !blocks.is_empty() {
        let (length, rest) = blocks.split_first_chunk().ok_or_else(cut_off)?;
        let length = u32::from_be_bytes(*length) as usize;
        let (block, rest) = rest.split_at_checked(length).ok_or_else(cut_off)?;
        append_snappy_block(&mut plain, block)?;
        blocks = rest;
    }
    Ok(plain)
}

fn append_snappy_block(plain: &mut Vec<u8>, block: &[u8]) -> Result<(), WireError> {
    let start = plain.len();
    let length = snap::raw::decompress_len(block).map_err(failed)?;
    if length > LIMIT - start {
        return Err(WireError::TooLarge);
    }
    plain.resize(start + length, 0);
    snap::raw::Decoder::new().decompress(block, &mut plain[start..]).map_err(failed)?;
    Ok(())
}

fn failed(cause: impl ToString) -> WireError {
    WireError::Decompression(cause.to_string())
}
