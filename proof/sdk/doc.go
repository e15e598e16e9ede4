// Package sdk contains tests that compare presets with the real Go SDKs of OpenAI, Anthropic and Azure. The SDKs run on a
// virtual clock against a mock transport, and open no connection.
//
// It is a separate module because the SDKs are large dependencies.
package sdk
