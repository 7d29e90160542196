package duewheel

import (
	"encoding/binary"
	"errors"
	"regexp"
)

// A Record is a command for your own Kafka producer. In a transaction, it takes effect if and only if that commits.
type Record struct {
	Topic      string
	Partition  int32
	Key, Value []byte
}

var keyedID = regexp.MustCompile(`(?s)^\{([^}]+)\}.`)

// NewRecord builds the record for a namespace whose jobs topic has that many partitions. It opens no connection, so
// nothing checks the command until a server reads it.
func NewRecord(namespace string, partitions int, command Command) (Record, error) {
	command = command.withJobID()
	if command.JobID == "" || partitions < 1 {
		return Record{}, errors.New("duewheel: a record needs a JobID, and at least one partition")
	}
	hashed := command.JobID
	if match := keyedID.FindStringSubmatch(hashed); match != nil {
		hashed = match[1]
	}
	value, err := encode(command)
	partition := int32((murmur2([]byte(hashed)) & 0x7fffffff) % uint32(partitions))
	return Record{Topic: namespace + ".jobs", Partition: partition, Key: []byte(command.JobID), Value: value}, err
}

// murmur2 is the hash of Kafka's default partitioner.
func murmur2(data []byte) uint32 {
	const mix = 0x5bd1e995
	hash := 0x9747b28c ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		word := binary.LittleEndian.Uint32(data) * mix
		hash = hash*mix ^ (word^word>>24)*mix
	}
	if len(data) > 0 {
		var tail [4]byte
		copy(tail[:], data)
		hash = (hash ^ binary.LittleEndian.Uint32(tail[:])) * mix
	}
	hash = (hash ^ hash>>13) * mix
	return hash ^ hash>>15
}
