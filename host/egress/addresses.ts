import { BlockList, isIP } from 'node:net'

export type AddressClass = 'public' | 'loopback' | 'link-local' | 'private'

// The first match decides. "Private" is everything else that IANA does not list as globally reachable. In IPv6 only
// global unicast is public, less the ranges that can wrap an IPv4 address.
const ranges: [AddressClass, string][] = [
  ['loopback', '127.0.0.0/8 0.0.0.0/8 ::/127'],
  ['link-local', '169.254.0.0/16 fe80::/10'],
  ['private', '10.0.0.0/8 100.64.0.0/10 172.16.0.0/12 192.168.0.0/16 198.18.0.0/15 224.0.0.0/3'],
  ['private', '192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.51.100.0/24 203.0.113.0/24'],
  // Azure's platform address looks public and is not.
  ['private', '168.63.129.16/32'],
  ['private', '2001::/23 2001:db8::/32 2002::/16 3fff::/20'],
  ['public', '0.0.0.0/0 2000::/3'],
]

let lists: [AddressClass, BlockList][] | undefined

/** `address` is canonical (see `canonicalHost`). What is not an address is not public. */
export function classifyAddress(address: string): AddressClass {
  // On an IPv6-only network, DNS64 puts an IPv4 address in the last 32 bits.
  const translated = /^64:ff9b::(\w{1,4}):(\w{1,4})$/.exec(address)
  if (translated) {
    const bytes = Buffer.from(translated[1]!.padStart(4, '0') + translated[2]!.padStart(4, '0'), 'hex')
    return classifyAddress(bytes.join('.')) === 'public' ? 'public' : 'private'
  }
  lists ??= ranges.map(([name, subnets]) => [name, subnetList(subnets.split(' '))])
  return lists.find(([, list]) => list.check(address, familyOf(address)))?.[0] ?? 'private'
}

export function subnetList(subnets: string[]): BlockList {
  const list = new BlockList()
  for (const subnet of subnets) {
    const [network = '', bits] = subnet.split('/')
    list.addSubnet(network, Number(bits), familyOf(network))
  }
  return list
}

export function familyOf(address: string): 'ipv4' | 'ipv6' {
  return isIP(address) === 6 ? 'ipv6' : 'ipv4'
}
