-- What a user of the plugin can see and do.
local notes = {}
vim.notify = function(message)
  table.insert(notes, message)
end

---@return string
local function shown()
  local buffer = vim.fn.bufnr("harness://")
  return buffer == -1 and "" or table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), "\n")
end

---@param condition fun(): boolean
---@param what string
local function await(condition, what)
  assert(vim.wait(90000, condition, 20), ("never saw %s in:\n%s\n%s"):format(what, shown(), table.concat(notes, "\n")))
end

local seen = 1

---Waits for text that comes after whatever was expected before.
---@param text string
local function expect(text)
  await(function()
    local _, last = shown():find(text, seen, true)
    seen = last or seen
    return last ~= nil
  end, text)
end

---@param path string
---@return string
local function read(path)
  return table.concat(vim.fn.readfile(path), "\n")
end

---Waits for a notification, and takes it.
---@param text string
local function expect_note(text)
  await(function()
    return #notes > 0
  end, "a notification")
  local note = table.remove(notes, 1)
  assert(note:find(text, 1, true), note)
end

---@param path string
local function await_file(path)
  await(function()
    return vim.fn.filereadable(path) == 1
  end, path)
end

---Has the next list that is offered answered with the item that starts with text.
---@param text string
local function will_choose(text)
  vim.ui.select = function(items, options, choose)
    choose(assert(vim.iter(items):find(function(item)
      return vim.startswith((options.format_item or tostring)(item), text)
    end)))
  end
end

local function cut_relay()
  for _, channel in ipairs(vim.api.nvim_list_chans()) do
    if channel.stream == "job" then
      vim.uv.kill(vim.fn.jobpid(channel.id), "sigkill")
    end
  end
  expect("with code 137. The next command starts it again")
end

local function crash()
  vim.uv.kill(vim.json.decode(vim.fn.system({ "harness", "hosts", "--json" })).hosts[1].pid, "sigkill")
  expect("has died")
end

---Waits for texts that may come in any order.
---@param ... string
local function see(...)
  for _, text in ipairs({ ... }) do
    await(function()
      return shown():find(text, 1, true) ~= nil
    end, text)
  end
end

---@return string
local function health()
  vim.cmd("checkhealth harness")
  await(function()
    return vim.bo.filetype == "checkhealth"
  end, "the health report")
  return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), "\n")
end

return {
  notes = notes,
  shown = shown,
  await = await,
  await_file = await_file,
  expect = expect,
  expect_note = expect_note,
  will_choose = will_choose,
  read = read,
  crash = crash,
  cut_relay = cut_relay,
  see = see,
  health = health,
}
