//! A polling driver for the LAN9118 network card, as far as qemu's model of it needs one.

use smoltcp::phy::{self, DeviceCapabilities, Medium};
use smoltcp::time::Instant;
use smoltcp::wire::EthernetAddress;

use super::Register;

const BASE: usize = 0x4020_0000;
const RX_DATA: Register = Register(BASE);
const TX_DATA: Register = Register(BASE + 0x20);
const RX_STATUS: Register = Register(BASE + 0x40);
const TX_CFG: Register = Register(BASE + 0x70);
const RX_FIFO_INF: Register = Register(BASE + 0x7C);
const MAC_CSR_CMD: Register = Register(BASE + 0xA4);
const MAC_CSR_DATA: Register = Register(BASE + 0xA8);

/// The MAC's own registers, which are reached through `MAC_CSR_CMD`.
const MAC_CR: u32 = 1;
const ADDRH: u32 = 2;
const ADDRL: u32 = 3;

const CSR_BUSY: u32 = 1 << 31;
const MAC_RECEIVE: u32 = 1 << 2;
const MAC_TRANSMIT: u32 = 1 << 3;
const TX_ON: u32 = 1 << 1;
/// Sending goes on although nobody reads its status reports.
const TX_IGNORE_STATUS: u32 = 1 << 2;
const FIRST_AND_LAST_SEGMENT: u32 = 0b11 << 12;

const ADDRESS: [u8; 6] = [0x02, 0, 0, 0, 0, 0x01];
const MAX_FRAME: usize = 1514;
const CHECKSUM: usize = 4;

pub struct Ethernet(());

/// A frame that waits in the card, and its length with the checksum.
pub struct Received(usize);

pub struct Sender(());

impl Ethernet {
    pub fn address(&self) -> EthernetAddress {
        EthernetAddress(ADDRESS)
    }

    pub(super) fn start() -> Self {
        let [a, b, c, d, e, f] = ADDRESS;
        write_mac(ADDRL, u32::from_le_bytes([a, b, c, d]));
        write_mac(ADDRH, u32::from_le_bytes([e, f, 0, 0]));
        write_mac(MAC_CR, MAC_RECEIVE | MAC_TRANSMIT);
        TX_CFG.write(TX_ON | TX_IGNORE_STATUS);
        Self(())
    }
}

impl phy::Device for Ethernet {
    type RxToken<'a> = Received;
    type TxToken<'a> = Sender;

    fn receive(&mut self, _: Instant) -> Option<(Received, Sender)> {
        let waiting = (RX_FIFO_INF.read() >> 16) & 0xFF;
        (waiting > 0).then(|| {
            (
                Received((RX_STATUS.read() >> 16) as usize & 0x3FFF),
                Sender(()),
            )
        })
    }

    /// The emulated card sends each frame as it is written, so it always has room.
    fn transmit(&mut self, _: Instant) -> Option<Sender> {
        Some(Sender(()))
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.medium = Medium::Ethernet;
        capabilities.max_transmission_unit = MAX_FRAME;
        capabilities
    }
}

impl phy::RxToken for Received {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, take: F) -> R {
        let mut words = [[0; 4]; MAX_FRAME.div_ceil(4)];
        // All of the frame must leave the card, even what there is no room for.
        for index in 0..self.0.div_ceil(4) {
            let word = RX_DATA.read().to_le_bytes();
            if let Some(place) = words.get_mut(index) {
                *place = word;
            }
        }
        take(&words.as_flattened()[..self.0.saturating_sub(CHECKSUM).min(MAX_FRAME)])
    }
}

impl phy::TxToken for Sender {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, len: usize, fill: F) -> R {
        let mut words = [[0; 4]; MAX_FRAME.div_ceil(4)];
        let outcome = fill(&mut words.as_flattened_mut()[..len]);
        TX_DATA.write(FIRST_AND_LAST_SEGMENT | len as u32);
        TX_DATA.write(len as u32);
        for word in &words[..len.div_ceil(4)] {
            TX_DATA.write(u32::from_le_bytes(*word));
        }
        outcome
    }
}

fn write_mac(register: u32, value: u32) {
    MAC_CSR_DATA.write(value);
    MAC_CSR_CMD.write(CSR_BUSY | register);
    while MAC_CSR_CMD.read() & CSR_BUSY != 0 {}
}
