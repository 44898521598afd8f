//! The partition table of a disk image: MBR or GPT.

use std::io::Cursor;

use gpt::disk::LogicalBlockSize;

use crate::Cause;

const SECTOR: u64 = 512;
/// The type of the one partition by which an MBR keeps old tools off a GPT.
const PROTECTIVE: u8 = 0xee;
/// Tools write 128.
const MOST_PARTITIONS: u32 = 1024;

/// The number and the bytes of each partition.
pub(super) fn partitions(bytes: &[u8]) -> Result<Vec<(u32, &[u8])>, Cause> {
    let mut disk = Cursor::new(bytes);
    // A hybrid ISO has one partition, which is the whole disk. The library panics on such a table.
    let header = mbrman::MBRHeader::read_from(&mut disk).map_err(Cause::damaged)?;
    let mut used = header.iter().filter(|it| it.1.is_used());
    if used.all(|it| it.1.starting_lba == 0) {
        return Ok(vec![(1, bytes)]);
    }
    let mbr = mbrman::MBR::read_from(&mut disk, SECTOR as u32).map_err(Cause::damaged)?;
    let used = mbr
        .iter()
        .filter(|it| it.1.is_used() && !it.1.is_extended());
    let mut extents: Vec<(u32, u64, u64)> = used
        .map(|(number, it)| (number as u32, it.starting_lba.into(), it.sectors.into()))
        .collect();
    if mbr.iter().any(|it| it.1.sys == PROTECTIVE) {
        let block = LogicalBlockSize::Lb512;
        let header = gpt::header::read_header_from_arbitrary_device(&mut disk, block);
        let header = header.map_err(Cause::damaged)?;
        if header.num_parts > MOST_PARTITIONS || header.part_size != 128 {
            return Err(Cause::damaged("the partition table has an impossible size"));
        }
        let table = gpt::partition::file_read_partitions(&mut disk, &header, block);
        let table = table.map_err(Cause::damaged)?.into_iter();
        extents = (table.filter(|it| it.1.is_used()))
            .map(|(number, it)| {
                (
                    number,
                    it.first_lba,
                    it.last_lba.saturating_add(1).saturating_sub(it.first_lba),
                )
            })
            .collect();
    }
    let cut = |(number, first, sectors): (u32, u64, u64)| {
        let start = usize::try_from(first.saturating_mul(SECTOR)).ok();
        let rest = start.and_then(|start| bytes.get(start..));
        let rest =
            rest.ok_or_else(|| Cause::Damaged(format!("partition {number} lies beyond the end")))?;
        // An image is often cut after the last block that is in use.
        Ok((
            number,
            &rest[..sectors.saturating_mul(SECTOR).min(rest.len() as u64) as usize],
        ))
    };
    extents.into_iter().map(cut).collect()
}
