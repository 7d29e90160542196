/** The part of node-forge that reads a PKCS #12 file. Bytes are binary strings. */
declare module 'node-forge' {
  interface Bag {
    type: string
    cert?: object | null
    asn1: object
  }
  export const asn1: { fromDer(bytes: string): object; toDer(value: object): { getBytes(): string } }
  export const pem: { encode(message: { type: string; body: string }): string }
  export const pkcs12: { pkcs12FromAsn1(value: object, password: string): { safeContents: { safeBags: Bag[] }[] } }
  export const pki: { oids: { certBag: string }; certificateToPem(certificate: object): string }
}
