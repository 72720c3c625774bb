package main

import (
	"bufio"
	"encoding/json"
	"os"

	"github.com/spf13/cobra"

	"github.com/harnessd/harness/internal/loop/fleet"
)

// relayCommand is the other end of a [fleet.Relay].
func relayCommand() *cobra.Command {
	return &cobra.Command{Use: "relay", Hidden: true, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		in, out := bufio.NewReader(os.Stdin), json.NewEncoder(os.Stdout)
		line, err := in.ReadBytes('\n')
		if err != nil {
			return err
		}
		var request fleet.Request
		if err := json.Unmarshal(line, &request); err != nil {
			return err
		}
		if err := fleet.CheckVersion("harness", request.Version); err != nil {
			return err
		}
		client, err := dial(cmd.Context(), request.Server)
		if err != nil {
			return err
		}
		defer client.Close()
		if request.Ticket == nil {
			pool, err := client.Pool(cmd.Context())
			if err != nil {
				return err
			}
			return out.Encode(pool)
		}
		cancel := make(chan struct{})
		go func() {
			if _, err := in.ReadBytes('\n'); err == nil { // the end of the input is only the coordinator's going away
				close(cancel)
			}
		}()
		return client.Follow(cmd.Context(), *request.Ticket, cancel, func(status fleet.Status) { _ = out.Encode(status) }) // if nobody reads, our keeper ends us
	}}
}
