-- Drives the plugin as a user would. e2e/nvim_test.go sets up the project and the model, and names a scenario.
local here = vim.fs.dirname(arg[0])
package.path = here .. "/?.lua;" .. package.path
local user = require("user")

local scenarios = {}
for file in vim.fs.dir(here .. "/scenarios") do
  scenarios = vim.tbl_extend("error", scenarios, dofile(here .. "/scenarios/" .. file))
end

scenarios[arg[1]]()
assert(#user.notes == 0, user.notes[1])
