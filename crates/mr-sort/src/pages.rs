//! Large buffers, straight from the kernel.
//!
//! Unlike the heap's, these pages are resident only once touched and are gone when dropped, so a budget in
//! bytes is also a bound on what the NodeManager measures.

use bytes::Bytes;
use memmap2::{Advice, MmapMut, MmapOptions};

use crate::error::{Result, SortError};

const HUGE_PAGE: usize = 2 << 20;

/// Memory for a segment, which is filled once.
pub enum Room {
    /// For less than a page, where a mapping would cost more than the fetch. The heap keeps what is freed, for the
    /// next such segment.
    Heap(Vec<u8>),
    Mapped(MmapMut),
}

impl Room {
    pub fn new(bytes: usize) -> Result<Self> {
        Ok(if bytes < rustix::param::page_size() {
            Self::Heap(vec![0; bytes])
        } else {
            Self::Mapped(dense(bytes)?)
        })
    }

    pub fn space(&mut self) -> &mut [u8] {
        match self {
            Self::Heap(bytes) => bytes,
            Self::Mapped(pages) => pages,
        }
    }

    pub fn freeze(self) -> Bytes {
        match self {
            Self::Heap(bytes) => bytes.into(),
            Self::Mapped(pages) => Bytes::from_owner(pages),
        }
    }
}

/// For a buffer that will be filled. Huge pages save a fault for each 4 KiB, and most TLB misses.
pub fn dense(bytes: usize) -> Result<MmapMut> {
    map(bytes, 0)
}

/// For a buffer that fills from its ends, and may stay nearly empty.
pub fn sparse(bytes: usize) -> Result<MmapMut> {
    map(bytes, HUGE_PAGE / 2)
}

/// What a buffer of this size makes resident.
pub fn footprint(bytes: usize) -> usize {
    bytes.next_multiple_of(rustix::param::page_size())
}

/// Small pages serve the `margin` at each end.
fn map(bytes: usize, margin: usize) -> Result<MmapMut> {
    let pages = MmapOptions::new().len(bytes).map_anon().map_err(SortError::exhausted)?;
    if bytes >= 2 * margin + HUGE_PAGE {
        // A kernel without huge pages refuses, which costs only speed.
        let _ = pages.advise_range(Advice::HugePage, margin, bytes - 2 * margin);
    }
    Ok(pages)
}

/// Starts loading `items[index]` into the cache. The index may be out of range.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch<T>(items: &[T], index: usize) {
    let address = items.as_ptr().wrapping_add(index);
    // SAFETY: a prefetch is a hint. It faults on no address and changes nothing that a program can see.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{0}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
