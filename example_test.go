package harness_test

import (
	"context"
	"fmt"
	"log"

	"github.com/harnessd/harness"
	"github.com/harnessd/harness/agents/builtin"
	"github.com/harnessd/harness/protocol"
)

// These examples run against a scripted model, which the words after MOCK: direct.

func ExampleRun() {
	for event, err := range harness.Run(context.Background(), "Say hello.") {
		if err != nil {
			log.Fatal(err)
		}
		switch e := event.(type) {
		case protocol.TextDelta:
			fmt.Print(e.Text)
		case harness.Result:
			fmt.Printf("\n%s, %d tokens\n", e.Status, *e.Usage.TotalTokens)
		}
	}
	// Output:
	// Hello from the model.
	// succeeded, 170 tokens
}

func ExampleWithTools() {
	type order struct {
		ID string `json:"id" jsonschema:"the order's number"`
	}
	refund := builtin.NewTool("Refund", "Refund an order.", func(_ context.Context, in order) (string, error) {
		fmt.Println("refunding", in.ID)
		return "Refunded.", nil
	})
	approve := func(_ context.Context, call protocol.ToolStarted) protocol.Decision {
		fmt.Println("approving", call.Name)
		return protocol.Allow
	}

	result, err := harness.Wait(harness.Run(context.Background(), `MOCK:call Refund {"id":"A7"}`,
		harness.WithTools(refund), harness.WithApproval(approve)))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text, result.Turns, result.ToolCalls)
	// Output:
	// approving Refund
	// refunding A7
	// Done. 2 1
}

func ExampleClient() {
	ctx := context.Background()
	client, err := harness.NewClient(ctx, harness.WithAgent("harness"))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	for range 2 {
		result, err := harness.Wait(client.Send(ctx, "MOCK:recall"))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Text)
	}
	// Output:
	// turns=1
	// turns=2
}
