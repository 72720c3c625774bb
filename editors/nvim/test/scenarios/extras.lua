-- What the plugin gives an agent besides messages: a system prompt, a schema and tools.
local user = require("user")
local await, expect, expect_note = user.await, user.expect, user.expect_note

local scenarios = {}

function scenarios.system_prompt()
  require("harness").setup({ agent = "harness", system_prompt = "You keep bees." })
  vim.cmd("Harness ask Explain this.")
  expect("— Finished")
  vim.cmd("Harness agent shell")
  vim.cmd("Harness ask true")
  expect_note("shell can't be given this conversation's system prompt")
  vim.cmd("Harness clear")
  vim.cmd("Harness ask echo $((6 * 7))")
  expect("can't be given a system prompt")
  expect("42")

  require("harness").setup({ replace_system_prompt = true })
  vim.cmd("Harness clear")
  vim.cmd("Harness agent harness")
  vim.cmd("Harness ask Explain this.")
  expect("It greets")
end

function scenarios.json()
  require("harness").setup({ agent = "harness" })
  local schema = '{"type": "object", "properties": {}, "required": ["languages"]}'
  local file = assert(io.open("a schema.json", "wb"))
  file:write("\255\254" .. schema:gsub(".", "%0\0")) -- as UTF-16
  file:close()
  vim.cmd("Harness json a\\ schema.json Name the languages.")
  await(function()
    return vim.bo.filetype == "json"
  end, "the answer")
  assert(vim.fn.getline(1) == '{"languages": ["Welsh"], "default": null}', vim.fn.getline(1))

  local function ask(wanted)
    local got
    require("harness").ask_json("Name the languages.", wanted, function(failure, value)
      got = { failure = failure, value = value }
    end)
    await(function()
      return got
    end, "the callback")
    return got
  end
  assert(vim.deep_equal(ask({ type = "object" }), { value = { languages = { "Welsh" }, default = vim.NIL } }))
  assert(ask({ type = "array" }).failure:find("does not fit"))
  assert(ask({ type = 5 }).failure:find("not a JSON Schema"))
  expect_note("not a JSON Schema")
end

function scenarios.diagnostics()
  local library = vim.fs.normalize("~/the library")
  vim.fn.mkdir(library)
  vim.fn.writefile({}, vim.fs.normalize("~/linked.js"))
  vim.uv.fs_symlink(vim.fs.normalize("~/linked.js"), "link.js")
  for file, message in pairs({
    ["greet.js"] = "in the project",
    [library .. "/a.js"] = "in the library",
    [vim.fn.getcwd() .. "-two/a.js"] = "private",
    ["link.js"] = "private",
  }) do
    local found = { lnum = 1, col = 0, message = message, severity = vim.diagnostic.severity.ERROR }
    vim.diagnostic.set(vim.api.nvim_create_namespace("test"), vim.fn.bufadd(file), { found })
  end
  vim.cmd("Harness clear ~/the\\ library")
  vim.cmd("Harness ask Explain this.")
  expect("— Finished")
  vim.cmd("Harness fork") -- of whose folders only the daemon knows
  expect("# A copy of the conversation")
  vim.cmd("Harness ask Any problems?")
  expect("**Allow this?**")
  vim.cmd("Harness allow")
  expect("I have looked.")
end

local visits = 0
local count = {
  input_schema = { type = "object", properties = { by = { type = "integer" } } },
  run = function(input)
    visits = visits + input.by
    return visits <= 4 and { visits = visits } or error("the counter is stuck")
  end,
}

function scenarios.tools()
  require("harness").setup({ agent = "shell", permission_mode = "bypass", tools = { count = count } })
  vim.cmd("Harness ask echo $((6 * 7))")
  expect("can't be given tools")
  expect("42")
  expect("— Finished")
  vim.cmd("Harness agent harness")
  for _, next_command in ipairs({ "fork", "fork", "rename Counting" }) do
    vim.cmd("Harness ask Count two visits.")
    local before = visits
    await(function()
      return visits > before and vim.endswith(user.shown():gsub(" · [^\n]*$", ""), "— Finished")
    end, "the end of the turn")
    vim.cmd("Harness " .. next_command)
    expect(next_command == "fork" and "# A copy of the conversation" or "The title is now")
  end
  assert(visits == 6, visits)
end

-- It follows tools, whose calls come again with the history.
function scenarios.tools_again()
  require("harness").setup({ permission_mode = "bypass", tools = { count = count } })
  vim.cmd("Harness ask Count two visits.")
  await(function()
    return select(2, user.shown():gsub("They are counted.\n\n— Finished", "")) == 4
  end, "a fourth turn")
  assert(visits == 2, visits)

  -- In another client's turn, this Neovim answers only for a tool that is read only.
  local other = vim.fn.jobstart({ "harnessd", "--attach" })
  local session_id = require("harness.internal.bookmark").read(vim.fn.getcwd())
  local function step(prompt)
    local request = { jsonrpc = "2.0", id = prompt, method = "step", params = { sessionId = session_id, prompt = prompt } }
    vim.fn.chansend(other, vim.json.encode(request) .. "\n")
    expect("> " .. prompt)
  end
  step("Any problems?")
  expect("I have looked.\n\n— Finished")
  step("Count two visits.")
  await(function()
    return select(2, user.shown():gsub("They are counted.\n\n— Finished", "")) == 5
  end, "the end of the turn whose call nobody runs")
  assert(visits == 2, visits)
end

function scenarios.unruly_tools()
  local function count_with(run, turns)
    require("harness").setup({ agent = "harness", permission_mode = "bypass", tools = { count = { run = run } } })
    vim.cmd("Harness ask Count two visits.")
    await(function()
      return select(2, user.shown():gsub("— Finished", "")) == turns
    end, "the end of the turn")
  end
  count_with(function()
    return ("x"):rep(33 * 1024 * 1024)
  end, 1)
  count_with(function()
    error({ reason = "jammed" })
  end, 2)
end

-- It follows unruly_tools, whose conversation is still open in the host.
function scenarios.other_tools()
  require("harness").setup({ permission_mode = "bypass", tools = { count = count } })
  vim.cmd("Harness ask Explain this.")
  expect("still open with other tools")
end

return scenarios
