package archive

import (
	"archive/zip"
	"compress/flate"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// zipCipher is the traditional encryption of zip files, which package zip does not read.
type zipCipher struct {
	io.Reader
	keys [3]uint32
}

func (c *zipCipher) mix(b byte) {
	step := func(crc uint32, b byte) uint32 { return crc32.IEEETable[byte(crc)^b] ^ crc>>8 }
	c.keys[0] = step(c.keys[0], b)
	c.keys[1] = (c.keys[1]+c.keys[0]&0xff)*134775813 + 1
	c.keys[2] = step(c.keys[2], byte(c.keys[1]>>24))
}

func (c *zipCipher) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	for i := range p[:n] {
		k := c.keys[2] | 2
		p[i] ^= byte(k * (k ^ 1) >> 8)
		c.mix(p[i])
	}
	return n, err
}

func decrypt(f *zip.File, password string) (io.Reader, error) {
	if password == "" {
		return nil, errNoPassword
	}
	if f.Method != zip.Store && f.Method != zip.Deflate {
		return nil, fmt.Errorf("%s uses an encryption or compression that is not supported", f.Name)
	}
	raw, err := f.OpenRaw()
	if err != nil {
		return nil, err
	}
	cipher := &zipCipher{raw, [3]uint32{0x12345678, 0x23456789, 0x34567890}}
	for _, b := range []byte(password) {
		cipher.mix(b)
	}
	const header = 12
	if _, err := io.CopyN(io.Discard, cipher, header); err != nil {
		return nil, err
	}
	if f.Method == zip.Deflate {
		return &checked{Reader: flate.NewReader(cipher), want: f.CRC32}, nil
	}
	return &checked{Reader: cipher, want: f.CRC32}, nil
}

// checked fails at the end of content whose checksum is wrong, which is how a wrong password shows.
type checked struct {
	io.Reader
	want, got uint32
}

func (c *checked) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.got = crc32.Update(c.got, crc32.IEEETable, p[:n])
	if err != nil && (!errors.Is(err, io.EOF) || c.got != c.want) {
		err = errors.New("the password is wrong, or the archive is damaged")
	}
	return n, err
}
