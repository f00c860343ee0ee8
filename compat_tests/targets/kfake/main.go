// Serves franz-go's fake cluster, and prints its addresses. With --faulty it commits each offset one too low.
package main

import (
	"flag"
	"fmt"
	"log"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func main() {
	faulty := flag.Bool("faulty", false, "plant a fault")
	flag.Parse()
	cluster, err := kfake.NewCluster()
	if err != nil {
		log.Fatal(err)
	}
	if *faulty {
		cluster.ControlKey(kmsg.OffsetCommit.Int16(), lowerOffsets)
	}
	fmt.Println(strings.Join(cluster.ListenAddrs(), ","))
	select {}
}

// lowerOffsets changes the request, and leaves the answer to the cluster.
func lowerOffsets(request kmsg.Request) (kmsg.Response, error, bool) {
	for _, topic := range request.(*kmsg.OffsetCommitRequest).Topics {
		for at := range topic.Partitions {
			topic.Partitions[at].Offset--
		}
	}
	return nil, nil, false
}
