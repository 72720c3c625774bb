package main

import (
	"github.com/spf13/cobra"

	"github.com/harnessd/harness/cmd/harness/internal/web"
	"github.com/harnessd/harness/internal/host/guests"
)

func webCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "web", Short: "Watch, answer and review all projects' work in a browser", Args: noArgs,
		Long: "Serve a page with every project's runs, tasks, conversations and usage. The first line has its address.\n" +
			"Whoever has the token in that address can run anything that you can. Work that the page starts goes on after it has ended.",
	}
	var options web.Options
	flags := cmd.Flags()
	flags.StringVar(&options.Address, "listen", "", "listen at this `ADDRESS`, in place of "+web.UsualAddress+" or else a free port")
	noOpen := flags.Bool("no-open", false, "don't open a browser")
	flags.StringVar(&options.CertFile, "tls-cert", "", "serve HTTPS with the certificate in this `file`")
	flags.StringVar(&options.KeyFile, "tls-key", "", "the `file` with that certificate's key")
	flags.BoolVar(&options.Insecure, "insecure-token-in-plain-text", false,
		"listen beyond loopback without TLS, so that anyone who can see the traffic can run commands as you")
	flags.StringArrayVar(&options.Origins, "allow-origin", nil, "let a page of your own at this `origin` use /rpc, with the token")
	cmd.RunE = func(*cobra.Command, []string) error {
		options.Visit = guests.Visit{Scope: a.scope, HostArgs: hostArgs()}
		server, err := web.Listen(options)
		if err != nil {
			return err
		}
		a.println(server.Address())
		a.note("Whoever has this address can run commands as you. Ctrl-C ends the page, and stops no work.")
		if !*noOpen {
			if err := server.OpenBrowser(); err != nil {
				a.note("No browser was opened (" + err.Error() + "): open the address yourself.")
			}
		}
		return server.Serve(a.ctx)
	}
	return cmd
}
