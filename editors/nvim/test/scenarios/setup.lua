-- Setting the plugin up.
local user = require("user")
local expect, expect_note = user.expect, user.expect_note

local scenarios = {}

function scenarios.autocommand()
  local numbers = {}
  vim.api.nvim_create_autocmd("User", {
    pattern = "HarnessEvent",
    callback = function(fired)
      table.insert(numbers, fired.data.seq or -1)
      error("a mistake of the user's")
    end,
  })
  vim.cmd("Harness agent shell")
  vim.cmd("Harness ask echo $((6 * 7))")
  expect("42")
  expect("— Finished")
  assert(vim.deep_equal(numbers, vim.list_extend({ -1 }, vim.fn.range(1, #numbers - 1))), vim.inspect(numbers))
  while #user.notes > 0 do
    expect_note("a mistake of the user's")
  end
end

function scenarios.ignored()
  require("harness").setup({ command = vim.env.OTHER_RELEASE })
  vim.cmd("Harness history bees")
  expect_note("the daemon ignored words, so that had no effect")
  expect_note("none to choose from")
  vim.cmd("Harness history wasps")
  expect_note("none to choose from")
end

function scenarios.health()
  local report = user.health()
  assert(report:find("OK harnessd") and report:find("OK claude") and report:find("0 of 4 tasks done"), report)

  -- A project can't supply the daemon, even through a relative folder on the PATH.
  vim.fn.writefile({ "#!/bin/sh" }, "own-harnessd")
  vim.fn.setfperm("own-harnessd", "rwx------")
  vim.env.PATH = ".:" .. vim.env.PATH
  require("harness").setup({ command = "own-harnessd" })
  vim.cmd("bwipeout")
  assert(user.health():find("make install"), "the health check says how to get the daemon")
  vim.cmd("Harness ask Hello")
  expect_note("make install")

  vim.fn.mkdir(vim.fs.normalize("~/.local/bin"), "p")
  vim.uv.fs_symlink(vim.fn.exepath("harnessd"), vim.fs.normalize("~/.local/bin/own-harnessd"))
  vim.cmd("Harness tasks")
  expect("1. [open]")
end

function scenarios.setup()
  for options, fault in pairs({
    [{ permissionMode = "plan" }] = "permissionMode is not an option. They are: agent, attach, budget_usd",
    [{ permission_mode = "readonly" }] = "must be one of: plan",
    [{ budget_usd = "5" }] = "must be a number",
    [{ budget_usd = 0 }] = "must be above 0",
    [{ tools = { { name = "a", run = print } } }] = "must be written as { name =",
    [{ tools = { a = { run = print, readOnly = true } } }] = "has a.readOnly, which is not one of run",
  }) do
    local _, err = pcall(require("harness").setup, options)
    assert(err and err:find(fault, 1, true), fault)
  end
  for command, fault in pairs({
    asc = "There is no command asc. Try: agent, allow",
    ["run 1.5"] = "a number of iterations",
    ["mode yolo"] = "one of: plan",
    unblock = "a task's id",
    json = "the file of a JSON Schema",
    ["json gone.json Why?"] = "no file gone.json",
    ["json greet.js Why?"] = "greet.js can't be read as a JSON Schema",
    allow = "not waiting",
    undo = "no turn yet",
  }) do
    vim.cmd("Harness " .. command)
    expect_note(fault)
  end

  local help = vim.fn.readfile(vim.api.nvim_get_runtime_file("doc/harness.txt", false)[1])
  local examples = table.concat(help, "\n"):gmatch("\n>lua\n(.-)\n<")
  assert(loadstring(examples()))() -- the settings
  assert(loadstring(examples()))() -- a tool
  vim.cmd("Harness ask Explain this.")
  expect("It greets")
end

return scenarios
