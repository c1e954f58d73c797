//! The zigzag integers and length-prefixed fields of a record.

use bytes::BufMut;

/// Takes one integer off the front of `bytes`.
#[inline]
pub(super) fn take(bytes: &mut &[u8]) -> Option<i64> {
    let (mut zigzag, mut shift) = (0u64, 0);
    while let [byte, rest @ ..] = *bytes {
        *bytes = rest;
        zigzag |= ((*byte & 0x7f) as u64) << shift;
        if *byte < 0x80 {
            return Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
        shift += 7;
        if shift >= u64::BITS {
            break;
        }
    }
    None
}

/// Takes a field off the front of `bytes`. The inner `None` is a null.
#[inline]
pub(super) fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let length = take(bytes)?;
    if length < 0 {
        return Some(None);
    }
    let (field, rest) = bytes.split_at_checked(usize::try_from(length).ok()?)?;
    *bytes = rest;
    Some(Some(field))
}

pub(super) fn put(out: &mut Vec<u8>, number: i64) {
    let mut zigzag = ((number << 1) ^ (number >> 63)) as u64;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

pub(super) fn put_field(out: &mut Vec<u8>, field: Option<&[u8]>) {
    put(out, field.map_or(-1, |field| field.len() as i64));
    out.put_slice(field.unwrap_or_default());
}
