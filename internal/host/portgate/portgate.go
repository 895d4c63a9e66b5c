// Package portgate refuses other hosts' new connections to a local port. A starting API server answers 403 for
// some seconds, which clients take for final, while a refused connection sends them to another server.
package portgate

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

const (
	tableName = "kuberefit"
	// tableOwned has the kernel remove the table with the socket that made it, so no crash can leave a port shut.
	tableOwned    = 2
	loopbackIndex = 1

	portOffset, flagsOffset = 2, 13
	synFlag, ackFlag        = 0x02, 0x10
)

// Shut refuses new connections to the port of a local host:port until open is called or the process ends.
// Those that exist, and those from this host, carry on.
func Shut(endpoint string) (open func(), err error) {
	return install(tableName, endpoint, &expr.Reject{Type: unix.NFT_REJECT_TCP_RST})
}

// Delay is Shut for clients that have no other address to turn to. They get no answer, and so try again after a second.
func Delay(endpoint string) (open func(), err error) {
	return install(tableName+"-delay", endpoint, &expr.Verdict{Kind: expr.VerdictDrop})
}

// Try returns nil if the kernel can shut a port of this host:port's address. No connection is affected.
func Try(endpoint string) error {
	address, _, _ := net.SplitHostPort(endpoint)
	open, err := install(fmt.Sprint(tableName, "-", os.Getpid()), net.JoinHostPort(address, "0"), &expr.Reject{Type: unix.NFT_REJECT_TCP_RST})
	if err == nil {
		open()
	}
	return err
}

func install(table, endpoint string, verdict expr.Any) (open func(), err error) {
	address, err := netip.ParseAddrPort(endpoint)
	if err == nil {
		err = checkLocal(address.Addr())
	}
	if err != nil {
		return nil, err
	}
	connection, err := nftables.New(nftables.AsLasting(), nftables.WithSockOptions(func(socket *netlink.Conn) error { return createOwnedTable(socket, table) }))
	if err != nil {
		return nil, fmt.Errorf("create a table in nftables, which needs Linux 5.12: %w", err)
	}
	open = func() { _ = connection.CloseLasting() }
	if err := addRule(connection, table, address.Port(), verdict); err != nil {
		open()
		return nil, fmt.Errorf("add a rule to nftables: %w", err)
	}
	return open, nil
}

// checkLocal makes sure that the gate will not keep out the probes that decide when to open it.
func checkLocal(address netip.Addr) error {
	own, err := net.InterfaceAddrs()
	if err == nil && !slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, _ := netip.ParsePrefix(a.String())
		return prefix.Addr() == address
	}) {
		err = fmt.Errorf("%s is not an address of this host", address)
	}
	return err
}

// createOwnedTable is written out because the library drops a table's flags.
func createOwnedTable(socket *netlink.Conn, name string) error {
	attributes, err := netlink.MarshalAttributes([]netlink.Attribute{
		{Type: unix.NFTA_TABLE_NAME, Data: []byte(name + "\x00")},
		{Type: unix.NFTA_TABLE_FLAGS, Data: binary.BigEndian.AppendUint32(nil, tableOwned)},
	})
	if err != nil {
		return err
	}
	batch := []byte{unix.AF_UNSPEC, unix.NFNETLINK_V0, 0, unix.NFNL_SUBSYS_NFTABLES}
	_, err = socket.SendMessages([]netlink.Message{
		{Header: netlink.Header{Type: unix.NFNL_MSG_BATCH_BEGIN, Flags: netlink.Request}, Data: batch},
		{
			Header: netlink.Header{Type: unix.NFNL_SUBSYS_NFTABLES<<8 | unix.NFT_MSG_NEWTABLE, Flags: netlink.Request | netlink.Acknowledge | netlink.Create | netlink.Excl},
			Data:   append([]byte{unix.NFPROTO_INET, unix.NFNETLINK_V0, 0, 0}, attributes...),
		},
		{Header: netlink.Header{Type: unix.NFNL_MSG_BATCH_END, Flags: netlink.Request}, Data: batch},
	})
	if err == nil {
		_, err = socket.Receive()
	}
	return err
}

func addRule(connection *nftables.Conn, name string, port uint16, verdict expr.Any) error {
	table := &nftables.Table{Family: nftables.TableFamilyINet, Name: name}
	chain := connection.AddChain(&nftables.Chain{Table: table, Name: "input", Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookInput, Priority: nftables.ChainPriorityFilter})
	connection.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
		&expr.Meta{Key: expr.MetaKeyIIF, Register: 1},
		&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: binary.NativeEndian.AppendUint32(nil, loopbackIndex)},
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte{unix.IPPROTO_TCP}},
		&expr.Payload{Base: expr.PayloadBaseTransportHeader, Offset: portOffset, Len: 2, DestRegister: 1},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: binary.BigEndian.AppendUint16(nil, port)},
		&expr.Payload{Base: expr.PayloadBaseTransportHeader, Offset: flagsOffset, Len: 1, DestRegister: 1},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 1, Mask: []byte{synFlag | ackFlag}, Xor: []byte{0}},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte{synFlag}},
		verdict,
	}})
	return connection.Flush()
}
