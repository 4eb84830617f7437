//! smoltcp's TCP sockets, each with the core's [`Connection`] behind it.

use core::net::{Ipv4Addr, SocketAddr};
use core::time::Duration;

use mcp_sansio::Instant;
use mcp_sansio::server::{Connection, Endpoint};
use smoltcp::iface::{Config, Interface, SocketHandle, SocketSet, SocketStorage};
use smoltcp::socket::tcp::{RecvError, Socket, SocketBuffer, State};
use smoltcp::wire::IpCidr;
use static_cell::{ConstStaticCell, StaticCell};

use crate::board::{Ethernet, Memory};

/// Where qemu's user network expects its guest, and its own address there.
const ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 15);
const GATEWAY: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 2);
const PORT: u16 = 80;

/// More than `max_connections`, so that the first clients too many get a 503. The rest get a reset.
const SOCKETS: usize = 12;
/// The size of each socket's buffer in each direction.
const WINDOW: usize = 1024;
/// How long a peer may be silent, keep-alive probes notwithstanding, or take to close its side.
const PATIENCE: Duration = Duration::from_secs(15);

static STORAGE: StaticCell<[SocketStorage<'static>; SOCKETS]> = StaticCell::new();
static BUFFERS: ConstStaticCell<[[[u8; WINDOW]; 2]; SOCKETS]> =
    ConstStaticCell::new([[[0; WINDOW]; 2]; SOCKETS]);

pub struct Network {
    ethernet: Ethernet,
    interface: Interface,
    sockets: SocketSet<'static>,
    slots: [(SocketHandle, Slot); SOCKETS],
}

#[expect(
    clippy::large_enum_variant,
    reason = "there is room for every slot to be serving"
)]
enum Slot {
    Listening,
    Serving(Connection),
    Closing { until: Instant },
}

impl Network {
    // Inlined, its temporaries would stay on the stack for ever.
    #[inline(never)]
    pub fn new(mut ethernet: Ethernet, seed: u64) -> Self {
        let mut config = Config::new(ethernet.address().into());
        config.random_seed = seed;
        let mut interface = Interface::new(config, &mut ethernet, smoltcp::time::Instant::ZERO);
        interface.update_ip_addrs(|addresses| addresses.extend([IpCidr::new(ADDRESS.into(), 24)]));
        let route = interface.routes_mut().add_default_ipv4_route(GATEWAY);
        route.expect("the table of routes is empty");

        let mut sockets = SocketSet::new(&mut STORAGE.init_with(Default::default)[..]);
        let slots = BUFFERS.take().each_mut().map(|[input, output]| {
            let mut socket = Socket::new(
                SocketBuffer::new(&mut input[..]),
                SocketBuffer::new(&mut output[..]),
            );
            socket.set_nagle_enabled(false);
            socket.set_ack_delay(None);
            socket.set_keep_alive(Some((PATIENCE / 3).into()));
            socket.set_timeout(Some(PATIENCE.into()));
            (sockets.add(socket), Slot::Listening)
        });
        Self {
            ethernet,
            interface,
            sockets,
            slots,
        }
    }

    /// Moves bytes between the wire and the endpoint. Says whether there were any.
    pub fn turn(&mut self, now: Instant, endpoint: &mut Endpoint) -> bool {
        let uptime = smoltcp::time::Instant::ZERO + now.since(Instant::ZERO).into();
        self.interface
            .poll(uptime, &mut self.ethernet, &mut self.sockets);
        let mut has_moved = false;
        for (handle, slot) in &mut self.slots {
            has_moved |= slot.turn(now, endpoint, self.sockets.get_mut(*handle));
        }
        has_moved
    }
}

impl Slot {
    fn turn(&mut self, now: Instant, endpoint: &mut Endpoint, socket: &mut Socket<'_>) -> bool {
        match self {
            Self::Listening if socket.may_send() => {
                let peer = socket
                    .remote_endpoint()
                    .map(|peer| SocketAddr::new(peer.addr.into(), peer.port));
                *self = Self::Serving(Connection::new(endpoint.gate(), now, peer));
            }
            Self::Listening if !socket.is_open() => socket.listen(PORT).expect("it is closed"),
            Self::Serving(connection) if connection.is_closed() || !socket.is_open() => {
                connection.close(now, endpoint);
                socket.close();
                *self = Self::Closing {
                    until: now + PATIENCE,
                };
            }
            Self::Serving(connection) => return transfer(now, endpoint, socket, connection),
            // There are too few sockets to let one sit out TIME-WAIT.
            Self::Closing { .. } if matches!(socket.state(), State::Closed | State::TimeWait) => {
                *self = Self::Listening;
            }
            Self::Closing { until } if *until <= now => socket.abort(),
            // The peer's close may be stuck behind input that nobody wants any more.
            Self::Closing { .. } if socket.can_recv() => _ = socket.recv(|bytes| (bytes.len(), ())),
            Self::Listening | Self::Closing { .. } => return false,
        }
        true
    }
}

fn transfer(
    now: Instant,
    endpoint: &mut Endpoint,
    socket: &mut Socket<'_>,
    connection: &mut Connection,
) -> bool {
    let mut has_read = false;
    // Requests that are sent ahead wait in the socket, where they take no heap. So does all input
    // while the heap is low, until that mends or the connection times out.
    let may_read = connection.exchange().is_none() && Memory::has_reserve();
    if connection.wants_input() && (may_read || !socket.can_recv()) {
        let received = socket.recv(|bytes| {
            connection.handle_input(now, endpoint, bytes);
            (bytes.len(), !bytes.is_empty())
        });
        match received {
            Ok(any) => has_read = any,
            Err(RecvError::Finished | RecvError::InvalidState) => connection.handle_eof(now),
        }
    }
    let written = socket
        .send_slice(connection.poll_output(now, endpoint))
        .unwrap_or(0);
    connection.handle_written(now, written);
    if connection.has_output_ended() {
        socket.close();
    }
    has_read || written > 0
}
